// Package contract is the shape of Waybill's HTTP API: its routes and what they
// take and give. The daemon serves from it, the CLI calls through it, and
// openapi.json, the source of the web app's types, is generated from it.
package contract

import (
	"net/http"
	"net/url"
	"reflect"
	"regexp"
	"strings"
	"time"

	"waybill/internal/fault"
)

// MaxMessage is the most bytes that a request may hold.
const MaxMessage = 64 << 20

// Heartbeat is how often a quiet stream shows that it is alive.
const Heartbeat = 15 * time.Second

// An Operation is a Route without its static types.
type Operation struct {
	// Name is the OpenAPI operation id.
	Name    string
	Method  string
	Path    string
	Summary string
	// Status is that of a successful answer.
	Status  int
	In, Out reflect.Type
	// Admin says that only an admin's token may ask.
	Admin bool
}

// A Route is an operation that takes In and gives Out. In travels as the query
// of a GET or DELETE, and as the JSON body of anything else.
type Route[In, Out any] struct{ Operation }

// None stands for no input or no answer.
type None struct{}

// Bytes stands for an answer that is not one of the API's JSON documents.
type Bytes struct{}

// Error is the body of every answer with a status of 400 or more.
type Error struct {
	Fault *fault.Fault `json:"fault"`
}

// Operations lists every route.
var Operations []Operation

func route[In, Out any](name, pattern string, status int, summary string) Route[In, Out] {
	method, path, _ := strings.Cut(pattern, " ")
	op := Operation{name, method, path, summary, status, reflect.TypeFor[In](), reflect.TypeFor[Out](), false}
	Operations = append(Operations, op)
	return Route[In, Out]{op}
}

func adminRoute[In, Out any](name, pattern string, status int, summary string) Route[In, Out] {
	r := route[In, Out](name, pattern, status, summary+" (admins only)")
	r.Admin = true
	Operations[len(Operations)-1] = r.Operation
	return r
}

// Pattern is the operation as http.ServeMux spells it.
func (o Operation) Pattern() string { return o.Method + " " + o.Path }

// HasBody reports whether the input is a JSON body rather than a query.
func (o Operation) HasBody() bool {
	return o.Method != http.MethodGet && o.Method != http.MethodDelete && o.In != reflect.TypeFor[None]()
}

var wildcard = regexp.MustCompile(`\{\w+\}`)

// At returns the route with the wildcards of its path filled in, in order.
func (r Route[In, Out]) At(values ...string) Route[In, Out] {
	for _, value := range values {
		r.Path = strings.Replace(r.Path, wildcard.FindString(r.Path), url.PathEscape(value), 1)
	}
	return r
}
