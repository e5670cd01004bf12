// Turns a JSON Schema for an object into form fields, and the filled-in form into that object.
import { userError } from "../api/client.ts";
import { type Fields, fields, items, parseExact, plain } from "./json.ts";

export interface Choice {
  value: unknown;
  label: string;
}

export interface Property {
  name: string;
  schema: Fields;
  required: boolean;
  /** Whatever has no control of its own is typed as JSON. */
  control: "text" | "number" | "boolean" | "one" | "many" | "json";
  choices: Choice[];
}

export function propertiesOf(schema: unknown): Property[] {
  const { properties, required } = fields(schema);
  return Object.entries(fields(properties)).map(([name, written]) => {
    const own = simplify(fields(written), fields(schema));
    const choices = choicesOf(own.type === "array" ? simplify(fields(own.items), fields(schema)) : own);
    return { name, schema: own, required: items(required).includes(name), control: controlOf(own, choices), choices };
  });
}

/** Looks through a local reference and through "or null", which is how generators write an optional field. */
function simplify(schema: Fields, root: Fields): Fields {
  const options = items(schema.anyOf).filter((option) => fields(option).type !== "null");
  const only = options.length === 1 ? { ...fields(options[0]), ...schema, anyOf: undefined } : schema;
  const steps = /^#\/(.+)/.exec(plain(only.$ref))?.[1]?.split("/");
  const whole = { ...steps?.reduce((at, step) => fields(at[step]), root), ...only };
  const types = [whole.type].flat().filter((type) => type !== "null");
  return { ...whole, type: types.length === 1 ? types[0] : undefined };
}

function choicesOf(schema: Fields): Choice[] {
  const names = items(schema.enumNames);
  const listed = items(schema.enum).map((value, i) => ({ value, label: plain(names[i] ?? value) }));
  const titled = items(schema.oneOf ?? schema.anyOf).map(fields);
  if (listed.length || !titled.every((option) => "const" in option)) return listed;
  return titled.map((option) => ({ value: option.const, label: plain(option.title ?? option.const) }));
}

function controlOf({ type }: Fields, choices: Choice[]): Property["control"] {
  if (choices.length) return type === "array" ? "many" : "one";
  if (type === "integer" || type === "number") return "number";
  return type === "string" ? "text" : type === "boolean" ? "boolean" : "json";
}

/** Each control is named by its property's index, and each choice is its JSON. Empty optional fields are left out. */
export function valuesOf(properties: Property[], data: FormData): Fields {
  const entries = properties.flatMap((property, index) => {
    const texts = data.getAll(String(index)).map(plain);
    const [text = ""] = texts;
    if (!text && !property.required) return [];
    return [[property.name, valueOf(property, text, texts)] as const];
  });
  return Object.fromEntries(entries);
}

function valueOf({ name, control }: Property, text: string, texts: string[]): unknown {
  if (control === "text") return text;
  if (control === "many") return texts.map(parseExact);
  // A number field takes "007" and ".5", which JSON does not.
  return typedJSON(
    name,
    control === "number"
      ? text.replace(/^(-?)0*(?=\d)/, "$1").replace(/^(-?)\./, (_, sign: string) => `${sign}0.`)
      : text,
  );
}

/** Parses JSON that a person typed into the named field. */
export function typedJSON(name: string, text: string): unknown {
  try {
    return parseExact(text);
  } catch (error) {
    throw userError("invalid-json", `${name} is not valid JSON: ${(error as SyntaxError).message}`);
  }
}
