package toolrules

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"waybill/internal/ledger"
)

// An object is one level of a JSON object. Its members keep their order and
// their values stay raw, so that rewriting one disturbs no other.
type object []member

type member struct {
	name  string
	value jsontext.Value
}

// parseObject reports false for anything but a valid object.
func parseObject(raw jsontext.Value) (object, bool) {
	if raw.Kind() != '{' {
		return nil, false
	}
	dec := jsontext.NewDecoder(bytes.NewBuffer(raw), ledger.Lenient)
	_, _ = dec.ReadToken() // The brace that Kind saw.
	var o object
	for dec.PeekKind() != '}' {
		token, err := dec.ReadToken()
		if err != nil {
			return nil, false
		}
		name := token.String()
		value, err := dec.ReadValue()
		if err != nil {
			return nil, false
		}
		o = append(o, member{name, value})
	}
	return o, true
}

func (o object) get(name string) jsontext.Value {
	for _, m := range slices.Backward(o) {
		if m.name == name {
			return m.value
		}
	}
	return nil
}

func (o *object) set(name string, value jsontext.Value) {
	for i, m := range slices.Backward(*o) {
		if m.name == name {
			(*o)[i].value = value
			return
		}
	}
	*o = append(*o, member{name, value})
}

func (o *object) remove(names ...string) {
	*o = slices.DeleteFunc(*o, func(m member) bool { return slices.Contains(names, m.name) })
}

func (o object) encode() jsontext.Value {
	b := []byte{'{'}
	for i, m := range o {
		if i > 0 {
			b = append(b, ',')
		}
		b, _ = jsontext.AppendQuote(b, m.name)
		b = append(append(b, ':'), m.value...)
	}
	return append(b, '}')
}

// types lists what the schema's "type" keyword allows.
func (o object) types() []string {
	if one := as[string](o.get("type")); one != "" {
		return []string{one}
	}
	return as[[]string](o.get("type"))
}

// as decodes raw, or gives the zero T if raw is something else.
func as[T any](raw jsontext.Value) T {
	var v, zero T
	if len(raw) == 0 || json.Unmarshal(raw, &v, ledger.Lenient) != nil {
		return zero
	}
	return v
}

func encode(v any) jsontext.Value {
	raw, _ := json.Marshal(v, ledger.Lenient) // Only strings and parsed JSON come here.
	return raw
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

// resolve returns the part of root that a local reference names, or nil.
func resolve(root jsontext.Value, ref string) jsontext.Value {
	path, ok := strings.CutPrefix(ref, "#")
	if !ok || path != "" && path[0] != '/' {
		return nil
	}
	for _, step := range strings.Split(path, "/")[1:] {
		if o, ok := parseObject(root); ok {
			root = o.get(pointerEscapes.Replace(step))
			continue
		}
		list := as[[]jsontext.Value](root)
		i, err := strconv.Atoi(step)
		if err != nil || i < 0 || i >= len(list) {
			return nil
		}
		root = list[i]
	}
	return root
}
