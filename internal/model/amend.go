package model

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"waybill/internal/ledger"
)

// Providers point into a request as "tools.3.input_schema" or "input[5].content[0]".
var (
	toolPath    = lazyPattern(`\btools[.\[](\d+)`)
	toolName    = lazyPattern("(?i)(?:function|tool) ['\"`]([\\w-]+)['\"`]")
	historyPath = lazyPattern(`\b(?:messages|input)[.\[](\d+)\]?(?:\.content[.\[](\d+))?`)
	tokenLimit  = lazyPattern(`max_\w*tokens.*?(?:> |at most |<= ?|less than or equal to )\W?(\d+)`)
)

func lazyPattern(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// amendFor finds the least that can be left out of v to meet a refusal, and says
// what that is. It says nothing if there is no such thing.
func (t *Transcript) amendFor(r *refusal, v *view) (a ledger.Amendment, what string) {
	text := r.param + " " + r.message
	const described = "deferred or added tools, which are now described to it in words"
	ownTooling := !t.tools.plain && (v.changedTools || t.tools.defers)
	tool, place := t.refusedTool(text), refusedSpot(text, v.spots)
	if o := t.tools.byName[tool]; o != nil && o.Native != nil {
		tool = "" // Whoever wrote it for this API had better hear of the refusal.
	}
	file := lastFile(v.spots)
	switch most := matchedNumber(tokenLimit(), text, 1); {
	case most > 0 && most < cmp.Or(t.maxTokens(t.model.provider.MaxTokens), defaultMaxTokens):
		return ledger.Amendment{MaxTokens: most}, "so long a reply; it is now asked for " + strconv.Itoa(most) + " tokens at most"
	case r.noGrammar():
		if t.amended.looseSchemas {
			return ledger.Amendment{}, ""
		}
		return ledger.Amendment{LooseSchemas: true}, "the patterns, formats or bounds in its tools' schemas, which are left out from here on"
	case t.replies > t.amended.thinkingFrom && r.says("thinking", "signature", "reasoning", "encrypted", "bound to a different conversation"):
		return ledger.Amendment{Thinking: true}, "its earlier thinking, which is left out from here on"
	case tool != "" && !r.says("defer_loading"):
		return ledger.Amendment{Tool: tool}, "the tool " + tool + ", which is set aside"
	case ownTooling && r.says("defer_loading", "tool_reference", "tool_addition", "tool_removal", "additional_tools", "anthropic-beta", "system", "determine type of 'item'"):
		return ledger.Amendment{PlainTools: true}, described
	case file != nil && r.says("image input", "support image", "vision", "multimodal", "image_url is only supported", "should be 'input text'"):
		return ledger.Amendment{TextOnly: true}, "images and documents, which are described to it instead"
	case place == nil && file != nil && r.says("image", "pdf", "document", "file", "content[].type"):
		place = file
	}
	switch {
	case place != nil:
		return ledger.Amendment{Block: place.block}, "one " + string(place.kind) + ", which is set aside"
	case ownTooling && historyPath().MatchString(text):
		return ledger.Amendment{PlainTools: true}, described
	}
	return ledger.Amendment{}, ""
}

func (t *Transcript) refusedTool(text string) string {
	if m := toolName().FindStringSubmatch(text); m != nil && t.tools.byName[m[1]] != nil && strings.Contains(text, "schema") {
		return m[1]
	}
	if i := matchedNumber(toolPath(), text, 1); i >= 0 && i < len(t.tools.listed) && !historyPath().MatchString(text) {
		return t.tools.listed[i]
	}
	return ""
}

// refusedSpot prefers the very block that was named, then the first of its item.
func refusedSpot(text string, spots []spot) *spot {
	item, index := matchedNumber(historyPath(), text, 1), matchedNumber(historyPath(), text, 2)
	i := slices.IndexFunc(spots, func(s spot) bool { return s.item == item && s.index == index })
	if i < 0 {
		i = slices.IndexFunc(spots, func(s spot) bool { return s.item == item && (index < 0 || s.kind != resultSpot) })
	}
	if i < 0 {
		return nil
	}
	return &spots[i]
}

// lastFile is the likeliest culprit, since those before it have been accepted.
func lastFile(spots []spot) *spot {
	for i, s := range slices.Backward(spots) {
		if s.kind == fileSpot {
			return &spots[i]
		}
	}
	return nil
}

// matchedNumber returns -1 if the group did not match.
func matchedNumber(pattern *regexp.Regexp, text string, group int) int {
	if m := pattern.FindStringSubmatch(text); m != nil {
		if n, err := strconv.Atoi(m[group]); err == nil {
			return n
		}
	}
	return -1
}
