package scripted

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"sync"

	"waybill/internal/config"
)

// unanchored matches a pattern in a schema that lacks its ^ or its $.
var unanchored = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`"pattern":"([^^"][^"]*|[^"]*[^$"])"`) })

// llamaRefusal answers in the words of llama-server, build 9222. None says which
// part of the request it is about.
func llamaRefusal(r *Request, window int) *refusal {
	for _, m := range r.Messages {
		switch {
		case r.API == config.Responses && m.Role != User && len(m.added) > 0:
			return invalid("Cannot determine type of 'item'")
		case r.API == config.Responses && slices.ContainsFunc(m.Results, func(result Result) bool { return len(result.Files) > 0 }):
			return invalid("Output of tool call should be 'Input text'")
		case r.API == config.Responses && slices.Contains(m.Files, pdfType):
			return invalid("'input_file' is not supported by llamacpp at this moment")
		case r.API == config.Chat && slices.Contains(m.Files, pdfType):
			return invalid("unsupported content[].type")
		case slices.ContainsFunc(m.Files, func(mediaType string) bool { return mediaType != pdfType }):
			return &refusal{http.StatusInternalServerError, "server_error", "image input is not supported - hint: if this is unexpected, you may need to provide the mmproj"}
		}
	}
	if slices.ContainsFunc(r.Tools, func(tool Tool) bool { return !tool.indirect && unanchored().MatchString(tool.Schema) }) {
		return invalid("Unable to generate parser for this template. Automatic parser generation failed: JSON schema conversion failed:\nPattern must start with '^' and end with '$'")
	}
	if r.Tokens > window {
		return &refusal{http.StatusBadRequest, "exceed_context_size_error",
			fmt.Sprintf("request (%d tokens) exceeds the available context size (%d tokens), try increasing it", r.Tokens, window)}
	}
	return nil
}
