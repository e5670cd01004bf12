package toolrules_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"waybill/internal/model/toolrules"
)

func within(properties string) string { return `{"type":"object","properties":{` + properties + `}}` }

func TestSchemasAreAdapted(t *testing.T) {
	for _, c := range []struct {
		name, schema, want string
		objections         int
	}{
		{"a sound one is kept", within(`"z":{"maximum":9007199254740993},"a":{"default":{"$ref":"x"}}`), "", 0},
		{"keywords are not confused with names", within(`"type":{"type":"string"},"$ref_":{},"items":{}`), within(`"type":{"type":"string"},"_ref__9f41":{},"items":{}`), 1},
		{"none", ``, within(``), 1},
		{"no properties", `{"type":"object","$schema":"http://json-schema.org/draft-07/schema#"}`, within(``), 1},
		{"no items", within(`"a":{"type":["array","null"]}`), within(`"a":{"type":["array","null"],"items":{}}`), 1},
		{"a tuple", within(`"a":{"type":"array","items":[true]}`), within(`"a":{"type":"array","prefixItems":[{}],"items":{}}`), 1},
		{"draft 3 and 4", within(`"a":{"type":"int","required":true,"exclusiveMinimum":true}`), within(`"a":{}`), 3},
		{"a reference", `{"type":"object","properties":{"a":{"$ref":"#/$defs/A","title":"own"}},"$defs":{"A":{"type":"string","title":"A"}}}`, within(`"a":{"title":"own","type":"string"}`), 0},
		{"recursion", within(`"next":{"$ref":"#"}`), within(`"next":{"type":"object"}`), 0},
		{"a reference to nowhere", within(`"a":{"$ref":"https://example.com/a"}`), within(`"a":{}`), 1},
		{
			"a closed definition with more properties beside it",
			`{"type":"object","properties":{"a":{"$ref":"#/$defs/A","properties":{"b":{}}}},"$defs":{"A":{"properties":{"c":{}},"additionalProperties":false}}}`,
			within(`"a":{"properties":{"b":{}},"additionalProperties":{}}`), 0,
		},
		{"a recursive choice", within(`"a":{"oneOf":[{"$ref":"#"},{"required":["b"]}]}`), within(`"a":{"anyOf":[{"type":"object"},{"required":["b"]}]}`), 0},
		{"a recursive condition", within(`"a":{"not":{"$ref":"#"},"if":{"$ref":"#"},"then":false}`), within(`"a":{}`), 0},
		{"a plain choice", within(`"a":{"oneOf":[{"const":1},{"not":{"type":"integer"}}]}`), "", 0},
		{
			"a choice at the root",
			`{"type":"object","oneOf":[{"properties":{"k":{"const":1},"a":{}},"required":["k","a"]},{"properties":{"k":{"const":2}},"required":["k"]}]}`,
			`{"type":"object","properties":{"k":{"anyOf":[{"const":1},{"const":2}]},"a":{}},"required":["k"]}`, 2,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			if c.want == "" {
				c.want = c.schema
			}
			adapted := toolrules.Adapt([]byte(c.schema))
			if string(adapted) != c.want {
				t.Errorf("got  %s\nwant %s", adapted, c.want)
			}
			if got := toolrules.Objections("tool", []byte(c.schema)); len(got) != c.objections {
				t.Errorf("got objections %+v, want %d", got, c.objections)
			}
			if left := toolrules.Objections("tool", adapted); len(left) > 0 {
				t.Errorf("the adapted schema still meets %+v", left)
			}
		})
	}
}

func TestNamesThatProvidersRefuse(t *testing.T) {
	for _, name := range []string{"", "files.read", "a/b", strings.Repeat("x", 65)} {
		if len(toolrules.Objections(name, []byte(within(``)))) != 1 {
			t.Errorf("no objection to %q", name)
		}
	}
}

func TestReferencesCannotBlowASchemaUp(t *testing.T) {
	var defs []string
	for i := range 60 {
		defs = append(defs, fmt.Sprintf(`"d%d":{"anyOf":[{"$ref":"#/$defs/d%d"},{"$ref":"#/$defs/d%[2]d"}]}`, i, i+1))
	}
	schema := []byte(`{"properties":{"a":{"$ref":"#/$defs/d0"}},"$defs":{` + strings.Join(defs, ",") + `}}`)
	if adapted := toolrules.Adapt(schema); len(adapted) > 100_000 || !adapted.IsValid() {
		t.Errorf("got %d bytes", len(adapted))
	}
	toolrules.Repair([]byte(`{"a":"{}"}`), schema)
}

func TestStringifiedArgumentsAreDecodedOnlyWhereNoStringIsAllowed(t *testing.T) {
	schema := []byte(`{"type":"object","$defs":{"O":{"type":"object","properties":{"tags":{"type":"array"}}}},"properties":{` +
		`"ref":{"$ref":"#/$defs/O"},"optional":{"anyOf":[{"$ref":"#/$defs/O"},{"type":"null"}]},"list":{"type":"array","items":{"$ref":"#/$defs/O"}},` +
		`"choice":{"anyOf":[{"$ref":"#/$defs/O"},{"type":"array","items":{"type":"array"}},{}]},` +
		`"text":{"type":"string"},"either":{"anyOf":[{"type":"object"},{"type":"string"}]},"any":{}}}`)
	for _, c := range []struct {
		arguments, want string
		decoded         []string
	}{
		{`{"ref":"{\"n\":9007199254740993}"}`, `{"ref":{"n":9007199254740993}}`, []string{"/ref"}},
		{`{"optional":"{\"tags\":\"[1]\"}"}`, `{"optional":{"tags":[1]}}`, []string{"/optional", "/optional/tags"}},
		{`{"list":[{},"{}"]}`, `{"list":[{},{}]}`, []string{"/list/1"}},
		{`{"choice":["[]"]}`, "", nil},
		{`{"choice":{"tags":"[]"}}`, "", nil},
		{`{"text": "{}", "either": "{}", "any": "[]", "unknown": "{}", "ref": "{broken"}`, "", nil},
	} {
		if c.want == "" {
			c.want = c.arguments
		}
		if got, decoded := toolrules.Repair([]byte(c.arguments), schema); string(got) != c.want || !slices.Equal(decoded, c.decoded) {
			t.Errorf("%s became %s at %v", c.arguments, got, decoded)
		}
	}
}

func TestRenamedPropertiesGetTheirNamesBack(t *testing.T) {
	schema := jsontext.Value(within(`"filter[name]":1,"":1`))
	arguments := strings.ReplaceAll(strings.TrimSuffix(strings.TrimPrefix(string(toolrules.Adapt(schema)), `{"type":"object","properties":`), "}"), "{}", "1")
	if strings.Contains(arguments, "[") {
		t.Fatalf("nothing was renamed: %s", arguments)
	}
	if got, _ := toolrules.Repair([]byte(arguments), schema); string(got) != `{"filter[name]":1,"":1}` {
		t.Errorf("got %s", got)
	}
}
