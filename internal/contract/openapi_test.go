package contract

import (
	"bytes"
	"flag"
	"net/http"
	"os"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

var update = flag.Bool("update", false, "rewrite openapi.json")

type object = map[string]any

func TestOpenAPIDocumentMatchesTheRoutes(t *testing.T) {
	want, err := json.Marshal(document(t), json.Deterministic(true), jsontext.WithIndent("  "))
	if err != nil {
		t.Fatal(err)
	}
	want = append(want, '\n')
	if *update {
		if err := os.WriteFile("openapi.json", want, 0o644); err != nil {
			t.Fatal(err)
		}
	} else if !bytes.Equal(OpenAPI, want) {
		t.Fatal("openapi.json is stale: run go test ./internal/contract -update")
	}
}

func document(t *testing.T) object {
	s := newSchemas(t)
	paths := map[string]object{}
	for _, op := range Operations {
		if paths[op.Path] == nil {
			paths[op.Path] = object{}
		}
		paths[op.Path][strings.ToLower(op.Method)] = s.operation(op)
	}
	// The live connection's messages belong to no request.
	s.of(reflect.TypeFor[LiveRequest]())
	s.of(reflect.TypeFor[LiveUpdate]())
	return object{
		"openapi":  "3.1.0",
		"info":     object{"title": "Waybill", "version": "1"},
		"security": []object{{"token": []string{}}},
		"paths":    paths,
		"components": object{
			"schemas":         s.named,
			"securitySchemes": object{"token": object{"type": "http", "scheme": "bearer"}},
			"responses":       object{"Error": object{"description": "A fault", "content": s.content(reflect.TypeFor[Error]())}},
		},
	}
}

func (s *schemas) operation(op Operation) object {
	success := object{"description": http.StatusText(op.Status)}
	if op.Out != reflect.TypeFor[None]() && op.Out != reflect.TypeFor[Bytes]() {
		success["content"] = s.content(op.Out)
	}
	o := object{
		"operationId": op.Name,
		"summary":     op.Summary,
		"responses":   object{strconv.Itoa(op.Status): success, "default": object{"$ref": "#/components/responses/Error"}},
	}
	if op.HasBody() {
		o["requestBody"] = object{"required": true, "content": s.content(op.In)}
	}
	if parameters := s.parameters(op); parameters != nil {
		o["parameters"] = parameters
	}
	return o
}

func (s *schemas) parameters(op Operation) (list []object) {
	add := func(name, in string, required bool, schema object) {
		list = append(list, object{"name": name, "in": in, "required": required, "schema": schema})
	}
	for _, name := range wildcard.FindAllString(op.Path, -1) {
		kind := "string"
		if name == "{seq}" || name == "{index}" {
			kind = "integer"
		}
		add(strings.Trim(name, "{}"), "path", true, object{"type": kind})
	}
	if !op.HasBody() {
		for _, f := range s.fields(op.In) {
			add(f.name, "query", f.required, f.schema)
		}
	}
	switch op.Name {
	case SendMessage.Name, EditMessage.Name:
		add("Idempotency-Key", "header", false, object{"type": "string"})
	case FollowEvents.Name:
		add("Last-Event-ID", "header", false, object{"type": "integer"})
	}
	return list
}

func (s *schemas) content(t reflect.Type) object {
	return object{"application/json": object{"schema": s.of(t)}}
}
