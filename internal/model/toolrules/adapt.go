package toolrules

import (
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	// maxDepth is how deep a schema is followed. Anything goes below it.
	maxDepth = 32
	// maxInlined and maxReferences bound what references may add to one schema,
	// since a few of them can describe an exponentially large one.
	maxInlined    = 64 << 10
	maxReferences = 500
	// maxProperty is the longest property name that Anthropic takes.
	maxProperty = 64
)

var (
	anything    = jsontext.Value(`{}`)
	objectType  = jsontext.Value(`"object"`)
	combinators = []string{"allOf", "anyOf", "oneOf"}
	jsonTypes   = []string{"object", "array", "string", "number", "integer", "boolean", "null"}
)

// Adapt returns a schema that every provider accepts and that is as close to
// inputSchema as that allows. It only ever allows more: the server still checks
// the arguments. The same input always gives the same bytes.
func Adapt(inputSchema jsontext.Value) jsontext.Value {
	a := adapter{root: inputSchema}
	return a.adaptRoot()
}

// An adapter rewrites one schema and notes why it had to.
type adapter struct {
	root       jsontext.Value
	objections []Objection
	following  []string // the references being inlined, outermost first
	inlined    int
	references int
}

func (a *adapter) object(provider, path, problem, fix string) {
	a.objections = append(a.objections, Objection{provider, path, problem, fix})
}

func (a *adapter) adaptRoot() jsontext.Value {
	original, _ := parseObject(a.root)
	if as[string](original.get("type")) != "object" {
		a.object(Both, "", `the input schema does not have "type": "object"`, `describe the arguments as one object`)
	}
	a.following = []string{"#"}
	s, _ := parseObject(a.adapt(original.encode(), "", 0))
	for _, keyword := range combinators {
		if s.get(keyword) != nil {
			a.object(Both, "/"+keyword, "the input schema has "+keyword+" at its root", "list every property at the root, or move the choice into one property")
		}
	}
	s = flatten(s)
	for _, keyword := range []string{"enum", "not"} {
		if s.get(keyword) != nil {
			a.object(OpenAI, "/"+keyword, "the input schema has "+keyword+" at its root", "remove it")
		}
	}
	s.remove("enum", "not")
	s.set("type", objectType)
	if original.get("properties") == nil && original.get("type") != nil {
		a.object(OpenAI, "", "the input schema has no properties", `add "properties": {}`)
	}
	if s.get("properties") == nil {
		s.set("properties", anything)
	}
	return s.encode()
}

func (a *adapter) adapt(raw jsontext.Value, path string, depth int) jsontext.Value {
	s, ok := parseObject(raw)
	if !ok || depth > maxDepth {
		return anything
	}
	s.remove("$schema", "$id", "$defs", "definitions")
	a.mendKeywords(&s, path)
	for i, m := range s {
		s[i].value = a.adaptKeyword(m, path+"/"+m.name, depth+1)
	}
	if ref := as[string](s.get("$ref")); ref != "" {
		s.remove("$ref")
		for _, m := range a.inline(ref, path, depth) {
			if s.get(m.name) == nil {
				s.set(m.name, m.value)
			}
		}
	}
	return s.encode()
}

// adaptKeyword adapts the schemas that a keyword holds.
func (a *adapter) adaptKeyword(m member, path string, depth int) jsontext.Value {
	switch m.name {
	case "properties", "patternProperties", "dependentSchemas":
		schemas, _ := parseObject(m.value)
		for i, p := range schemas {
			schemas[i].value = a.adapt(p.value, path+"/"+p.name, depth)
			if safe := safeProperty(p.name); m.name == "properties" && safe != p.name {
				a.object(Anthropic, path, fmt.Sprintf("the property name %q is not 1 to %d letters, digits, _, . or -", p.name, maxProperty), "rename the property")
				schemas[i].name = safe
			}
		}
		return schemas.encode()
	case "allOf", "anyOf", "oneOf", "prefixItems":
		schemas := as[[]jsontext.Value](m.value)
		for i := range schemas {
			schemas[i] = a.adapt(schemas[i], path+"/"+strconv.Itoa(i), depth)
		}
		if len(schemas) == 0 {
			schemas = append(schemas, anything)
		}
		return encode(schemas)
	case "items":
		return a.adapt(m.value, path, depth)
	case "additionalProperties", "unevaluatedProperties", "propertyNames", "contains", "not", "if", "then", "else":
		if m.value.Kind() == '{' {
			return a.adapt(m.value, path, depth)
		}
	case "required":
		var names []string
		for _, name := range as[[]string](m.value) {
			if name = safeProperty(name); !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
		return encode(names)
	}
	return m.value
}

// mendKeywords brings the forms of older drafts, and common slips, to 2020-12.
func (a *adapter) mendKeywords(s *object, path string) {
	drop := func(keyword, problem, fix string) {
		a.object(Both, path+"/"+keyword, problem, fix)
		s.remove(keyword)
	}
	types := s.types()
	if raw := s.get("type"); raw != nil && (len(types) == 0 || slices.ContainsFunc(types, func(t string) bool { return !slices.Contains(jsonTypes, t) })) {
		drop("type", fmt.Sprintf("%s is not a JSON Schema type", raw), "use one of "+strings.Join(jsonTypes, ", "))
	}
	if raw := s.get("required"); raw != nil && raw.Kind() != '[' {
		drop("required", "required is not a list", "list the required properties on the object that holds them")
	}
	for _, keyword := range []string{"exclusiveMinimum", "exclusiveMaximum"} {
		if raw := s.get(keyword); raw != nil && raw.Kind() != '0' {
			drop(keyword, keyword+" is not a number", "give the bound itself")
		}
	}
	if tuple := s.get("items"); tuple.Kind() == '[' {
		drop("items", "items is a list, as in draft 7", "use prefixItems")
		s.remove("additionalItems")
		s.set("prefixItems", tuple)
		s.set("items", anything)
	}
	if slices.Contains(types, "array") && s.get("items") == nil {
		a.object(OpenAI, path, "an array has no items", `add "items"`)
		s.set("items", anything)
	}
}

// inline returns what a reference stands for. One that is recursive or past the
// budget keeps only its type.
func (a *adapter) inline(ref, path string, depth int) object {
	if a.references++; a.references > maxReferences {
		return nil
	}
	raw := resolve(a.root, ref)
	if raw == nil {
		a.object(Both, path+"/$ref", fmt.Sprintf("the reference %q leads nowhere in this schema", ref), "define it under $defs, or write it out")
		return nil
	}
	if a.inlined += len(raw); a.inlined > maxInlined || slices.Contains(a.following, ref) {
		if target, _ := parseObject(raw); slices.Contains(target.types(), "object") {
			return object{{"type", target.get("type")}}
		}
		return nil
	}
	a.following = append(a.following, ref)
	target, _ := parseObject(a.adapt(raw, path, depth+1))
	a.following = a.following[:len(a.following)-1]
	return target
}

// safeProperty returns name, or a stand-in for it that Repair turns back.
func safeProperty(name string) string {
	const extra = "_.-"
	if len(name) <= maxProperty && Plain(name, extra) {
		return name
	}
	safe := strings.Map(func(c rune) rune {
		if plainRune(c, extra) {
			return c
		}
		return '_'
	}, name)
	suffix := fmt.Sprintf("_%04x", uint16(crc32.ChecksumIEEE([]byte(name))))
	return safe[:min(len(safe), maxProperty-len(suffix))] + suffix
}
