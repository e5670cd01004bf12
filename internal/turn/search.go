package turn

import (
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"waybill/internal/dispatch"
	"waybill/internal/mcpwire"
	"waybill/internal/model"
	"waybill/internal/upstream"
)

const (
	usualFound = 5
	maxFound   = 20
	// foundPrefix starts each line of a search result that names a tool.
	foundPrefix = "- "
)

var searchTool = model.Tool{
	Name:        "tool_search",
	Description: "Find tools by what they do, or by name. The tools that are found can be called from then on.",
	InputSchema: []byte(`{"type":"object","properties":{` +
		`"query":{"type":"string","description":"A few words for the task, or a tool's name."},` +
		`"limit":{"type":"integer","description":"How many tools to load: 5 unless given, 20 at most."}},"required":["query"]}`),
}

// search answers a call of searchTool.
func (e *Engine) search(catalog *upstream.Catalog, arguments mcpwire.Object) jsontext.Value {
	limit, err := strconv.Atoi(string(arguments.Get("limit")))
	if err != nil || limit < 1 {
		limit = usualFound
	}
	found := e.searcher.Search(catalog, arguments.Text("query"), min(limit, maxFound))
	if len(found) == 0 {
		return dispatch.TextResult("No tool matches. Try other words.", false)
	}
	text := "These tools can now be called:"
	for _, tool := range found {
		text += "\n" + foundPrefix + tool.Alias
	}
	return dispatch.TextResult(text, false)
}

// foundTools returns the names in the text of a search result.
func foundTools(text string) []string {
	return strings.Split(text, "\n"+foundPrefix)[1:]
}
