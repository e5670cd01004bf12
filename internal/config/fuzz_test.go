package config

import (
	"os"
	"testing"
)

func FuzzAConfigThatLoadsStillLoadsWithOneServerMore(f *testing.F) {
	full, err := os.ReadFile("testdata/full.jsonc")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(full)
	f.Add([]byte("\uFEFF{\"servers\":{\"a\":{\"url\":\"http://x/${A:-b}\"}, // c\r\n},}"))
	f.Add([]byte(`{"mcpServers":{"a":{"command":"b 'c d'","approval":{"*":"ask"}}/* c */}}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		const path, name = "/nowhere/config.json", "added-by-the-test"
		if _, err := Parse(text, path); err != nil {
			return
		}
		doc, err := ParseDocument(text, path)
		if err != nil || AddServer(doc, name, []byte(`{"url":"https://example.com/mcp"}`)) != nil {
			return
		}
		if c, err := Parse(doc.Bytes(), path); err != nil || c.Server(name) == nil {
			t.Errorf("got %v for %s", err, doc.Bytes())
		}
	})
}
