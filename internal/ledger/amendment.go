package ledger

// An Amendment changes how a history is put to a model, because its provider
// refused the history as it was. The record itself stays whole.
type Amendment struct {
	// Model limits the amendment to one "provider/name".
	Model string `json:"model,omitempty"`
	// Tool is a tool that is no longer offered.
	Tool string `json:"tool,omitempty"`
	// Block names a result, a file or a reply that is described instead of sent.
	Block string `json:"block,omitempty"`
	// Thinking leaves out the thinking of every reply so far.
	Thinking bool `json:"thinking,omitzero"`
	// TextOnly describes images and documents instead of sending them.
	TextOnly bool `json:"textOnly,omitzero"`
	// PlainTools does without the provider's own ways to defer and add tools.
	PlainTools bool `json:"plainTools,omitzero"`
	// LooseSchemas leaves patterns, formats and bounds out of the tools' schemas.
	LooseSchemas bool `json:"looseSchemas,omitzero"`
	// MaxTokens is the longest reply that the model may be asked for.
	MaxTokens int `json:"maxTokens,omitzero"`
}
