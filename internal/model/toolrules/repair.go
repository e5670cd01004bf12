package toolrules

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"waybill/internal/ledger"
)

// maxForms bounds the schemas considered for one value.
const maxForms = 200

// standIn matches the end of a property name made by safeProperty.
var standIn = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`_[0-9a-f]{4}"\s*:`) })

// Repair undoes two things that stand between a model's arguments and the tool's
// own schema: an object or array written inside a string where the schema allows
// no string, and a property that Adapt renamed. It returns JSON pointers to the
// values that it decoded. All else keeps its bytes.
func Repair(arguments, inputSchema jsontext.Value) (repaired jsontext.Value, decoded []string) {
	if !bytes.Contains(arguments, []byte(`"{`)) && !bytes.Contains(arguments, []byte(`"[`)) && !standIn().Match(arguments) {
		return arguments, nil
	}
	r := repairer{root: inputSchema}
	return r.repair(arguments, []jsontext.Value{inputSchema}, "", 0), r.decoded
}

type repairer struct {
	root    jsontext.Value
	decoded []string
	changes int
}

func (r *repairer) repair(value jsontext.Value, schemas []jsontext.Value, path string, depth int) jsontext.Value {
	kind := value.Kind()
	if len(schemas) == 0 || depth > maxDepth || kind != '"' && kind != '{' && kind != '[' {
		return value
	}
	if kind == '"' {
		inner := jsontext.Value(as[string](value))
		if kind = inner.Kind(); kind != '{' && kind != '[' || !inner.IsValid(ledger.Lenient) || r.anyAllowsString(schemas, new(int)) {
			return value
		}
		value, r.decoded = inner, append(r.decoded, path)
		r.changes++
	}
	before := r.changes
	var mended jsontext.Value
	if forms := r.forms(schemas); kind == '{' {
		mended = r.repairObject(value, forms, path, depth)
	} else {
		mended = r.repairArray(value, forms, path, depth)
	}
	if r.changes == before {
		return value
	}
	return mended
}

func (r *repairer) repairObject(value jsontext.Value, forms []object, path string, depth int) jsontext.Value {
	var declared object
	for _, form := range forms {
		properties, _ := parseObject(form.get("properties"))
		declared = append(declared, properties...)
	}
	o, _ := parseObject(value)
	for i, m := range o {
		var schemas []jsontext.Value
		for _, p := range declared {
			if p.name == m.name || safeProperty(p.name) == m.name {
				o[i].name, schemas = p.name, append(schemas, p.value)
			}
		}
		if o[i].name != m.name {
			r.changes++
		}
		o[i].value = r.repair(m.value, schemas, path+"/"+o[i].name, depth+1)
	}
	return o.encode()
}

func (r *repairer) repairArray(value jsontext.Value, forms []object, path string, depth int) jsontext.Value {
	var schemas []jsontext.Value
	for _, form := range forms {
		if items := form.get("items"); items != nil && form.get("prefixItems") == nil {
			schemas = append(schemas, items)
		}
	}
	list := as[[]jsontext.Value](value)
	for i := range list {
		list[i] = r.repair(list[i], schemas, path+"/"+strconv.Itoa(i), depth+1)
	}
	return encode(list)
}

// forms returns the schemas, and all that they refer to or combine.
func (r *repairer) forms(schemas []jsontext.Value) []object {
	var forms []object
	for queue := slices.Clone(schemas); len(queue) > 0 && len(forms) < maxForms; queue = queue[1:] {
		s, _ := parseObject(queue[0])
		forms = append(forms, s)
		if target := resolve(r.root, as[string](s.get("$ref"))); target != nil {
			queue = append(queue, target)
		}
		for _, keyword := range combinators {
			queue = append(queue, as[[]jsontext.Value](s.get(keyword))...)
		}
	}
	return forms
}

func (r *repairer) anyAllowsString(schemas []jsontext.Value, visited *int) bool {
	return slices.ContainsFunc(schemas, func(s jsontext.Value) bool { return r.allowsString(s, visited) })
}

// allowsString errs towards true, which leaves a value alone.
func (r *repairer) allowsString(schema jsontext.Value, visited *int) bool {
	s, ok := parseObject(schema)
	if *visited++; !ok || *visited > maxForms {
		return true
	}
	if types := s.types(); len(types) > 0 {
		return slices.Contains(types, "string")
	}
	for _, keyword := range []string{"anyOf", "oneOf"} {
		if branches := as[[]jsontext.Value](s.get(keyword)); len(branches) > 0 && !r.anyAllowsString(branches, visited) {
			return false
		}
	}
	all := append(as[[]jsontext.Value](s.get("allOf")), resolve(r.root, as[string](s.get("$ref"))))
	return !slices.ContainsFunc(all, func(s jsontext.Value) bool { return !r.allowsString(s, visited) })
}
