package model

import (
	"github.com/go-json-experiment/json/jsontext"

	"waybill/internal/ledger"
	"waybill/internal/model/toolrules"
)

// A Tool is something a model may call.
type Tool struct {
	// Name must already be one that every provider accepts.
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	// InputSchema is the server's own. Each request carries an adapted form.
	InputSchema jsontext.Value `json:"inputSchema,omitzero"`
	// Deferred keeps the tool out of the context until a Result has Found it.
	Deferred bool `json:"deferred,omitzero"`
	// Native, if set, is the definition to send over the Messages API.
	Native jsontext.Value `json:"native,omitzero"`
}

// Tokens estimates how much of the context the tools' definitions would take.
func Tokens(tools []Tool) int {
	const framing = 40 // bytes of JSON around each definition
	size := 0
	for _, tool := range tools {
		size += framing + len(tool.Name) + len(tool.Description) + len(tool.InputSchema)
	}
	return toolrules.Tokens(size)
}

// Input is what reaches a model between two of its replies.
type Input struct {
	Results  []Result
	Messages []Message
}

// A Message is said in the user's role.
type Message struct {
	Text        string
	Attachments []ledger.Attachment
	// Native, if set, is the list of blocks to send over the Messages API instead.
	Native jsontext.Value `json:",omitzero"`
}

// A Result is what a model is told about one of its calls.
type Result struct {
	// Call is Waybill's id for the call.
	Call    string
	Text    string
	Media   []ledger.Attachment
	IsError bool
	// Found names deferred tools that the model may call from now on.
	Found []string
}
