package toolrules

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// flatten merges the branches of s's combinators into s. A property is required
// if every way of satisfying s requires it.
func flatten(s object) object {
	for _, keyword := range combinators {
		branches := as[[]jsontext.Value](s.get(keyword))
		if branches == nil {
			continue
		}
		s.remove(keyword)
		own, _ := parseObject(s.get("properties"))
		var offered object
		var needed []string
		for i, raw := range branches {
			branch, _ := parseObject(raw)
			branch = flatten(branch)
			properties, _ := parseObject(branch.get("properties"))
			offered = append(offered, properties...)
			if required := as[[]string](branch.get("required")); i == 0 || keyword == "allOf" {
				needed = append(needed, required...)
			} else {
				needed = slices.DeleteFunc(needed, func(name string) bool { return !slices.Contains(required, name) })
			}
		}
		for _, p := range offered {
			if own.get(p.name) == nil {
				own.set(p.name, either(offered, p.name))
			}
		}
		s.set("properties", own.encode())
		if required := append(as[[]string](s.get("required")), needed...); len(required) > 0 {
			slices.Sort(required)
			s.set("required", encode(slices.Compact(required)))
		}
	}
	return s
}

// either returns a schema that allows what any of the named properties allows.
func either(properties object, name string) jsontext.Value {
	var schemas []jsontext.Value
	for _, p := range properties {
		if p.name == name && !slices.ContainsFunc(schemas, func(s jsontext.Value) bool { return bytes.Equal(s, p.value) }) {
			schemas = append(schemas, p.value)
		}
	}
	if len(schemas) == 1 {
		return schemas[0]
	}
	return object{{"anyOf", encode(schemas)}}.encode()
}
