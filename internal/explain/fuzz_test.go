package explain

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
)

func FuzzDamagedEvidenceGivesAReportWithNoEscapes(f *testing.F) {
	cases, _ := filepath.Glob("testdata/*.txtar")
	for _, path := range cases {
		text, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(string(text))
	}
	separator := regexp.MustCompile(`(?m)^-- .* --\n`)
	f.Fuzz(func(t *testing.T, archive string) {
		dir := t.TempDir()
		for i, text := range separator.Split(archive, 10) {
			if err := os.WriteFile(filepath.Join(dir, strconv.Itoa(i)+".log"), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		if report, err := Explain(t.Context(), []string{dir}, Options{Local: time.UTC}); err == nil && strings.Contains(report.Markdown(), "\x1b") {
			t.Errorf("got %q", report.Markdown())
		}
	})
}
