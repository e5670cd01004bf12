package clients

import "testing"

func FuzzSettingATOMLTableKeepsTheOtherSettings(f *testing.F) {
	f.Add("model = 'x' # c\n[mcp_servers.a]\ncommand = \"b\"\nargs = [\n 'c', # d\n]\n[mcp_servers.a.env]\nK = \"\"\"\n[v]\"\"\"\n[[other]]\nn = 1\n")
	f.Add("model = 1.5\nmcp_servers.a = { command = 'b' }\n")
	f.Fuzz(func(t *testing.T, text string) {
		doc, err := parseTOML([]byte(text), "config.toml")
		if err != nil || doc.Root().Get("mcp_servers", "a").Kind() != '{' {
			return
		}
		model := doc.Root().Get("model")
		if doc.Set([]string{"mcp_servers", "a"}, []byte(`{"command":"waybill"}`)) != nil {
			return
		}
		doc, err = parseTOML(doc.Bytes(), "config.toml")
		if err != nil {
			t.Fatal(err)
		}
		if doc.Root().Get("mcp_servers", "a", "command").Text() != "waybill" || model.Present() && !model.Equal(doc.Root().Get("model")) {
			t.Errorf("got %s", doc.Bytes())
		}
	})
}
