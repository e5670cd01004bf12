package contract

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"waybill/internal/ledger"
)

// schemas turns Go types into JSON Schemas. What reflection cannot see, comments
// and constants, it reads from the source.
type schemas struct {
	t     *testing.T
	named object
	types map[string]reflect.Type
	// comments and constants are keyed by "package.Type" or "package.Type.Field".
	comments  map[string]string
	constants map[string][]string
	parsed    map[string]bool
}

func newSchemas(t *testing.T) *schemas {
	return &schemas{t, object{}, map[string]reflect.Type{}, map[string]string{}, map[string][]string{}, map[string]bool{}}
}

func (s *schemas) of(t reflect.Type) object {
	switch t {
	case reflect.TypeFor[jsontext.Value]():
		return object{}
	case reflect.TypeFor[time.Time]():
		return object{"type": "string", "format": "date-time"}
	case reflect.TypeFor[[]byte]():
		return object{"type": "string", "contentEncoding": "base64"}
	case reflect.TypeFor[ledger.Event]():
		return s.name(t, s.event)
	}
	switch t.Kind() {
	case reflect.Pointer:
		return s.of(t.Elem())
	case reflect.Bool:
		return object{"type": "boolean"}
	case reflect.Int, reflect.Int64:
		return object{"type": "integer"}
	case reflect.Float64:
		return object{"type": "number"}
	case reflect.Slice:
		return object{"type": "array", "items": s.of(t.Elem())}
	case reflect.Map:
		return object{"type": "object", "additionalProperties": s.of(t.Elem())}
	case reflect.Struct:
		return s.name(t, func() object { return record(s.fields(t)) })
	case reflect.String:
		if s.parse(t); s.constants[t.String()] == nil {
			return object{"type": "string"}
		}
		return s.name(t, func() object { return object{"type": "string", "enum": s.constants[t.String()]} })
	}
	s.t.Fatalf("%s has no schema", t)
	return nil
}

// name defines t once, as a component, and refers to it.
func (s *schemas) name(t reflect.Type, define func() object) object {
	if other, ok := s.types[t.Name()]; !ok {
		s.types[t.Name()] = t
		s.parse(t)
		s.named[t.Name()] = s.describe(define(), t.String())
	} else if other != t {
		s.t.Fatalf("%s and %s would share a schema name", t, other)
	}
	return object{"$ref": "#/components/schemas/" + t.Name()}
}

func (s *schemas) describe(schema object, key string) object {
	if comment := strings.Join(strings.Fields(s.comments[key]), " "); comment != "" {
		schema["description"] = comment
	}
	return schema
}

func (s *schemas) event() object {
	var kinds []object
	for _, body := range ledger.Bodies {
		kinds = append(kinds, record([]field{
			{"seq", true, s.of(reflect.TypeFor[ledger.Seq]())},
			{"at", true, s.of(reflect.TypeFor[time.Time]())},
			{"type", true, object{"const": body.Type()}},
			{"call", false, object{"type": "string"}},
			{"body", true, s.of(reflect.TypeOf(body))},
			{"payload", false, object{}},
		}))
	}
	return object{"oneOf": kinds}
}

type field struct {
	name     string
	required bool
	schema   object
}

func (s *schemas) fields(t reflect.Type) (fields []field) {
	s.parse(t)
	for f := range t.Fields() {
		name, options, _ := strings.Cut(f.Tag.Get("json"), ",")
		switch {
		case f.Anonymous && name == "":
			fields = append(fields, s.fields(f.Type)...)
		case f.IsExported() && name != "-":
			fields = append(fields, field{name, !strings.Contains(options, "omit"), s.describe(s.of(f.Type), t.String()+"."+f.Name)})
		}
	}
	return fields
}

func record(fields []field) object {
	properties, required := object{}, []string{}
	for _, f := range fields {
		if properties[f.name] = f.schema; f.required {
			required = append(required, f.name)
		}
	}
	return object{"type": "object", "properties": properties, "required": required}
}

// parse reads the comments and constants of the package that declares t.
func (s *schemas) parse(t reflect.Type) {
	dir, ours := strings.CutPrefix(t.PkgPath(), "waybill/")
	if !ours || s.parsed[dir] {
		return
	}
	s.parsed[dir] = true
	paths, _ := filepath.Glob(filepath.Join("..", "..", dir, "*.go"))
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
		if err != nil {
			s.t.Fatal(err)
		}
		for _, decl := range file.Decls {
			if decl, ok := decl.(*ast.GenDecl); ok {
				s.declare(file.Name.Name+".", decl)
			}
		}
	}
}

func (s *schemas) declare(prefix string, decl *ast.GenDecl) {
	for _, spec := range decl.Specs {
		switch spec := spec.(type) {
		case *ast.TypeSpec:
			key := prefix + spec.Name.Name
			s.comments[key] = decl.Doc.Text()
			if fields, ok := spec.Type.(*ast.StructType); ok {
				for _, f := range fields.Fields.List {
					for _, name := range f.Names {
						s.comments[key+"."+name.Name] = f.Doc.Text()
					}
				}
			}
		case *ast.ValueSpec:
			if kind, ok := spec.Type.(*ast.Ident); ok && decl.Tok == token.CONST {
				if literal, ok := spec.Values[0].(*ast.BasicLit); ok && literal.Kind == token.STRING {
					value, _ := strconv.Unquote(literal.Value)
					s.constants[prefix+kind.Name] = append(s.constants[prefix+kind.Name], value)
				}
			}
		}
	}
}
