package markdown

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/charmbracelet/x/ansi"

	"waybill/internal/cli/show"
)

const (
	blue    show.Style = "34"
	magenta show.Style = "35"
)

// tokens matches what nearly all languages have in common. Its groups are in the
// order of tokenStyles.
var tokens = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`("(?:[^"\\]|\\.)*":)|("(?:[^"\\]|\\.)*"|\B'(?:[^'\\]|\\.)*'\B|` + "`[^`]*`" + `)|((?:^|\s)(?://|#|--)(?:\s.*|$)|/\*.*?\*/)|` +
		`\b(\d[\w.]*|true|false|null|nil|True|False|None)\b|\b(as|async|await|break|case|catch|class|const|continue|def|defer|do|done|elif|else|enum|except|` +
		`export|fi|fn|for|from|func|function|if|impl|import|in|interface|let|match|new|package|pub|raise|range|return|static|struct|switch|then|throw|try|` +
		`type|use|var|while|with|yield|SELECT|FROM|WHERE|JOIN|INSERT|UPDATE|DELETE|CREATE)\b`)
})

var tokenStyles = []show.Style{blue, show.Green, show.Dim, show.Yellow, magenta}

// Code returns source as lines of at most width columns, coloured if it names a language.
func Code(source, language string, width int) (lines []string) {
	source = strings.ReplaceAll(show.Text(strings.TrimSuffix(source, "\n")), "\t", "    ")
	for line := range strings.SplitSeq(source, "\n") {
		// Breaking anywhere keeps every space, which in code may matter.
		lines = append(lines, carryStyles(ansi.Hardwrap(highlight(line, language), max(width, 1), true))...)
	}
	return lines
}

// carryStyles splits text into lines that each open and close their own style.
func carryStyles(text string) []string {
	lines := strings.Split(text, "\n")
	for i := range len(lines) - 1 {
		if at := strings.LastIndex(lines[i], "\x1b["); at >= 0 && !strings.HasPrefix(lines[i][at:], ansi.ResetStyle) {
			style, _, _ := strings.Cut(lines[i][at:], "m")
			lines[i], lines[i+1] = lines[i]+ansi.ResetStyle, style+"m"+lines[i+1]
		}
	}
	return lines
}

func highlight(line, language string) string {
	if slices.Contains([]string{"", "text", "txt", "plaintext", "markdown", "md", "console"}, language) {
		return line
	}
	if language == "diff" {
		return Paint(map[string]show.Style{"+": show.Green, "-": show.Red, "@": show.Cyan}[line[:min(len(line), 1)]], line)
	}
	var b strings.Builder
	end := 0
	for _, match := range tokens().FindAllStringSubmatchIndex(line, -1) {
		group := slices.IndexFunc(match[2:], func(offset int) bool { return offset >= 0 }) / 2
		b.WriteString(line[end:match[0]] + Paint(tokenStyles[group], line[match[0]:match[1]]))
		end = match[1]
	}
	return b.String() + line[end:]
}
