package jsonc

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"waybill/internal/seeded"
)

func TestEditsTouchOnlyTheirOwnText(t *testing.T) {
	for _, c := range []struct{ name, before, path, value, after string }{
		{"into an empty file", "", "a.b", `[1,"x"]`, "{\n  \"a\": {\n    \"b\": [1, \"x\"]\n  }\n}\n"},
		{"after a remark", "{\n\t\"a\": 1 // one\n}", "b", `{"c":2}`, "{\n\t\"a\": 1, // one\n\t\"b\": {\n\t\t\"c\": 2\n\t}\n}"},
		{"after a trailing comma", "{\r\n  \"a\": 1,\r\n}", "b", `2`, "{\r\n  \"a\": 1,\r\n  \"b\": 2,\r\n}"},
		{"on one line", `{ "a": 1 }`, "b", `2`, `{ "a": 1, "b": 2 }`},
		{"beside a comment alone", "{\n  // none yet\n}", "a", `1`, "{\n  // none yet\n  \"a\": 1\n}"},
		{"over null", `{"a": null}`, "a.b", `1`, "{\"a\": {\n  \"b\": 1\n}}"},
		{"member by member", "{\"s\": {\n  // why\n  \"a\": 9007199254740993,\n  \"b\": 2,\n  \"c\": 3\n}}", "s", `{"c":4,"a":9007199254740993}`,
			"{\"s\": {\n  // why\n  \"a\": 9007199254740993,\n  \"c\": 4\n}}"},
		{"removing the last", "{\n  \"a\": 1, // one\n  \"b\": 2\n}", "b", "", "{\n  \"a\": 1 // one\n}"},
		{"removing the first", `{"a": 1, "b": 2}`, "a", "", `{ "b": 2}`},
		{"removing both of two alike", "{\n  \"a\": 1,\n  \"b\": 2,\n  \"a\": 3,\n}", "a", "", "{\n  \"b\": 2,\n}"},
	} {
		t.Run(c.name, func(t *testing.T) {
			d, err := Parse([]byte(c.before))
			if path := strings.Split(c.path, "."); err == nil && c.value == "" {
				err = d.Remove(path)
			} else if err == nil {
				err = d.Set(path, []byte(c.value))
			}
			if err != nil || string(d.Bytes()) != c.after {
				t.Fatalf("got %v\n%s\nwant\n%s", err, d.Bytes(), c.after)
			}
		})
	}
}

func TestEditsKeepCommentsAndOtherMembersInAnyLayout(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		comments := 0
		gap := func() string {
			gap := rapid.SampledFrom([]string{"", " ", "\n  ", "\r\n", "/* c, } */", " // c, \"\n"}).Draw(t, "gap")
			comments += strings.Count(gap, " c,")
			return gap
		}
		want := make(map[string]string)
		var members []string
		for i := range rapid.IntRange(0, 3).Draw(t, "members") {
			want[fmt.Sprint(i)] = "1"
			members = append(members, fmt.Sprintf(`%s"%d": 1%s`, gap(), i, gap()))
		}
		text := "{" + strings.Join(members, ",")
		if len(members) > 0 && rapid.Bool().Draw(t, "trailing comma") {
			text += ","
		}
		d, err := Parse([]byte(text + gap() + "}"))
		for i := 0; i < 4 && err == nil; i++ {
			if name := fmt.Sprint(rapid.IntRange(0, 4).Draw(t, "name")); rapid.Bool().Draw(t, "remove") {
				delete(want, name)
				err = d.Remove([]string{name})
			} else {
				want[name] = `{"n":2}`
				err = d.Set([]string{name}, []byte(want[name]))
			}
		}
		if err != nil || len(d.Root().Members()) != len(want) || strings.Count(string(d.Bytes()), " c,") != comments {
			t.Fatalf("%v: want %v and %d comments in\n%s", err, want, comments, d.Bytes())
		}
		for name, value := range want {
			if got := string(d.Root().Get(name).JSON()); got != value {
				t.Fatalf("%s is %s, want %s", name, got, value)
			}
		}
	})
}

func TestSyntaxErrorsGiveThePlaceAndQuoteNoValue(t *testing.T) {
	for text, want := range map[string]string{
		"{\n \"a\": 1\n \"b\": 2}":        "3:2 missing comma",
		`{"a": "C:\Users\hunter2"}`:       "1:7 backslash twice",
		`{"a": hunter2}`:                  "1:7 double quotes",
		"{“a”: 1}":                        "1:2 straight double quotes",
		"{\n# note\n}":                    "2:1 comment with //",
		`"mcpServers": {}`:                "1:13 one pair of braces",
		"{\"a\": \"caf\xe9\"}":            "1:11 UTF-8",
		`{"a": {`:                         "2:1 missing quote, brace",
		strings.Repeat("/*]*/[", 700_000): "1:6006 1000 deep",
	} {
		_, err := Parse([]byte(text))
		e, ok := errors.AsType[*SyntaxError](err)
		place, words, _ := strings.Cut(want, " ")
		if !ok || !strings.HasPrefix(e.Error(), place+":") || !strings.Contains(e.Problem+e.Hint, words) || strings.Contains(e.Problem, "hunter2") {
			t.Errorf("%.30q: got %+v, want %s", text, err, want)
		}
	}
}
