package config

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// maxNameLength leaves a name room in a URL and in a tool's name.
const maxNameLength = 64

// SafeName returns key in letters, digits, hyphens and underscores of ASCII.
// Accents are dropped, and any other run of characters becomes one hyphen.
func SafeName(key string) string {
	unaccented := strings.Map(func(c rune) rune {
		if c >= 0x300 && c <= 0x36f {
			return -1
		}
		return c
	}, norm.NFD.String(key))
	name := strings.Join(strings.FieldsFunc(unaccented, func(c rune) bool {
		return c > unicode.MaxASCII || !unicode.In(c, unicode.Letter, unicode.Digit) && c != '-' && c != '_'
	}), "-")
	name = strings.TrimLeft(name, "-") // or a command would take it for a flag
	return name[:min(len(name), maxNameLength)]
}

// nameServers gives each server its Name. A key that is safe is its own name. Keys
// that would come to share one are told apart by a hash, so no name depends on the
// order of the file.
func nameServers(servers []*Server) {
	claims := make(map[string]int)
	for _, s := range servers {
		s.Name = SafeName(s.Key)
		claims[s.Name]++
	}
	for _, s := range servers {
		if s.Name == "" || s.Name != s.Key && claims[s.Name] > 1 {
			hash := sha256.Sum256([]byte(s.Key))
			if s.Name == "" {
				s.Name = "server"
			}
			s.Name = fmt.Sprintf("%.*s-%x", maxNameLength-7, s.Name, hash[:3])
		}
	}
}
