package markdown

import (
	"regexp"
	"strings"
	"testing"
	"unicode"

	"github.com/charmbracelet/x/ansi"
	"pgregory.net/rapid"

	"waybill/internal/seeded"
)

func TestMarkdownIsSetForATerminal(t *testing.T) {
	source := "# Plan\n\nRead **the** `a&amp;b` [docs](https://x.example) &amp; more.\n\n" +
		"9. one that is long enough to be wrapped\n10. two\n    - [x] done\n\n> said\n\n" +
		"| n | name |\n|--:|---|\n| 10 | ten |\n\n```go\nif x {\n\treturn\n"
	want := `Plan

Read the a&amp;b docs
(https://x.example) & more.

9. one that is long enough to
   be wrapped
10. two
    • [x] done

│ said

╭────┬──────╮
│  n │ name │
├────┼──────┤
│ 10 │ ten  │
╰────┴──────╯

  if x {
      return`
	if got := ansi.Strip(strings.Join(Render(source, 30), "\n")); got != want {
		t.Errorf("got\n%s", got)
	}
}

func TestAStyleIsCarriedOverABreak(t *testing.T) {
	got := Render("**aaaaaaaa bbbbbbbb** c", 10)
	if want := "\x1b[1maaaaaaaa\x1b[m|\x1b[1mbbbbbbbb\x1b[m c"; strings.Join(got, "|") != want {
		t.Errorf("got %q", got)
	}
}

var ourStyles = regexp.MustCompile(`\x1b\[(?:(?:[1-49]|3[1-6]);?)*m`)

func checkLines(t interface{ Fatalf(string, ...any) }, source string, width int) {
	for _, line := range Render(source, width) {
		if plain := ourStyles.ReplaceAllString(line, ""); strings.ContainsFunc(plain, unicode.IsControl) || strings.Contains(plain, "\u202e") {
			t.Fatalf("a control in %q", line)
		}
		if ansi.StringWidth(strings.TrimRight(ansi.Strip(line), " ")) > width {
			t.Fatalf("too wide: %q", line)
		}
	}
}

func FuzzAnySourceGivesSafeLinesThatFit(f *testing.F) {
	f.Add("# a\n\n> 1. **b** `c` [d](e) &#27;[8m ~~日本語~~\n\n| a | b |\n|--:|:-:|\n| 1 | <i> |\n\n```go\nif \"x\" {\t// y\n```\n- [x] z\n<div>\n", uint8(0))
	f.Fuzz(func(t *testing.T, source string, extra uint8) { checkLines(t, source, 20+int(extra)) })
}

func TestNoSourceReachesTheTerminalAsAControlOrOverrunsTheWidth(t *testing.T) {
	pieces := rapid.SampledFrom([]string{
		"\x1b[8m", "\x1b]52;c;eA==\a", "&#27;[8m", "&#x1b;]0;t&#7;", "&amp;#27;[8m", "\u009b2J", "\x9b", "\u202e", "\r", "\b", "\t",
		"\n", "\n\n", " ", "word", "日本語", "**", "`", "```js\n", "> ", "- ", "1. ", "# ", "[", "](", ")", "![", "<", ">", "<div>", "|a|b|\n|-|-|\n|", "|", `"`,
	})
	seeded.Check(t, func(t *rapid.T) {
		source, width := strings.Join(rapid.SliceOfN(pieces, 0, 40).Draw(t, "source"), ""), rapid.IntRange(20, 60).Draw(t, "width")
		checkLines(t, source, width)
	})
}

func TestAHyphenDoesNotOverhangAFullLine(t *testing.T) {
	for _, line := range Render("\x1b[8m\x1b[8m\x1b]52;c;eA==\a- ", 20) {
		if ansi.StringWidth(line) > 20 {
			t.Errorf("too wide: %q", line)
		}
	}
}
