import { items, plain, pretty } from "../lib/json.ts";
import type { Choice, Property } from "../lib/schema.ts";
import { Field } from "./Form.tsx";

const inputTypes: Partial<Record<string, "email" | "url" | "date">> = { email: "email", uri: "url", date: "date" };
const yesOrNo: Choice[] = [
  { value: true, label: "Yes" },
  { value: false, label: "No" },
];

/** The controls for a schema's properties. valuesOf reads them back. */
export function SchemaFields({ properties }: { properties: Property[] }) {
  return properties.map((property, index) => {
    const { schema, required, control } = property;
    const label = (
      <>
        {plain(schema.title) || property.name}
        {!required && <span class="hint"> optional</span>}
      </>
    );
    return control === "many" ? (
      <fieldset key={property.name} class="field">
        <legend class="field-label">{label}</legend>
        <Checks name={String(index)} property={property} />
        <span class="hint">{plain(schema.description)}</span>
      </fieldset>
    ) : (
      <Field key={property.name} label={label} hint={plain(schema.description)}>
        <Control name={String(index)} property={property} />
      </Field>
    );
  });
}

function Checks({ name, property }: { name: string; property: Property }) {
  const chosen = items(property.schema.default).map(pretty);
  return property.choices.map(({ value, label }) => (
    <label key={label} class="check">
      <input type="checkbox" name={name} value={pretty(value)} defaultChecked={chosen.includes(pretty(value))} />
      {label}
    </label>
  ));
}

function Control({ name, property }: { name: string; property: Property }) {
  const { schema, required, control, choices } = property;
  const common = { name, required, defaultValue: plain(schema.default ?? undefined) };
  const limit = (keyword: string) => plain(schema[keyword]) || undefined;
  switch (control) {
    case "number": {
      const step = schema.type === "integer" ? 1 : "any";
      return <input {...common} type="number" step={step} min={limit("minimum")} max={limit("maximum")} />;
    }
    case "text": {
      const lengths = {
        minLength: Number(schema.minLength) || undefined,
        maxLength: Number(schema.maxLength) || undefined,
      };
      const type = inputTypes[plain(schema.format)];
      return type ? <input {...common} type={type} /> : <textarea {...common} {...lengths} rows={1} />;
    }
    case "json": {
      const defaultValue = schema.default === undefined ? "" : pretty(schema.default);
      const placeholder = schema.type === "array" ? "[ … ]" : schema.type === "object" ? "{ … }" : "JSON";
      return <textarea {...{ name, required, defaultValue, placeholder }} class="mono" rows={2} spellcheck={false} />;
    }
    default:
      return <Select name={name} property={property} choices={control === "boolean" ? yesOrNo : choices} />;
  }
}

function Select({ name, property, choices }: { name: string; property: Property; choices: Choice[] }) {
  const preset = pretty(property.schema.default ?? null);
  return (
    <select
      name={name}
      required={property.required}
      ref={(select) => {
        for (const option of select?.options ?? []) option.defaultSelected = option.value === preset;
      }}
    >
      <option value="">{property.required ? "Choose…" : "Not set"}</option>
      {choices.map(({ value, label }) => (
        <option key={label} value={pretty(value)}>
          {label}
        </option>
      ))}
    </select>
  );
}
