package clients

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"waybill/internal/config/jsonc"
)

// An object is a JSON object under construction, in order.
type object []member

type member struct {
	name  string
	value jsontext.Value
}

func objectOf(n jsonc.Node, value func(jsonc.Node) jsontext.Value) (o object) {
	for _, m := range n.Members() {
		o.set(m.Name(), value(m))
	}
	return o
}

func (o *object) set(name string, value jsontext.Value) {
	if i := slices.IndexFunc(*o, func(m member) bool { return m.name == name }); i >= 0 {
		(*o)[i].value = value
	} else {
		*o = append(*o, member{name, value})
	}
}

func (o object) json() jsontext.Value {
	members := make([]string, len(o))
	for i, m := range o {
		members[i] = fmt.Sprintf("%s:%s", jsonc.Quote(m.name), m.value)
	}
	return jsontext.Value("{" + strings.Join(members, ",") + "}")
}

func array(texts []string) jsontext.Value {
	items := make([]string, len(texts))
	for i, text := range texts {
		items[i] = string(jsonc.Quote(text))
	}
	return jsontext.Value("[" + strings.Join(items, ",") + "]")
}
