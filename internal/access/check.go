package access

import (
	"strings"

	"waybill/internal/fault"
)

const (
	maxOwner    = 64
	maxPatterns = 200
	maxText     = 200
	ownerSigns  = "abcdefghijklmnopqrstuvwxyz0123456789._-@"
)

func (t Terms) check() *fault.Fault {
	bad := func(format string, args ...any) *fault.Fault {
		return fault.New(fault.User, "bad-token-terms", format, args...)
	}
	switch {
	case t.Owner == "" || len(t.Owner) > maxOwner || strings.Trim(t.Owner, ownerSigns) != "":
		return bad("an owner's name has 1 to %d lower-case letters, digits or any of . _ - @", maxOwner)
	case t.Admin && len(t.Allow) > 0:
		return bad("an admin's token cannot be limited to some servers, since it can make itself another")
	case !t.Admin && len(t.Allow) == 0:
		return bad("a token must say what it may use").WithRemedy("allow SERVER, SERVER/TOOL, or * for everything")
	case len(t.Allow) > maxPatterns:
		return bad("a token may allow at most %d patterns", maxPatterns).WithRemedy("let * stand for part of a name")
	case t.Rate < 0:
		return bad("a rate cannot be negative").WithRemedy("use 0 for no limit")
	case len(t.Note) > maxText:
		return bad("a note may have at most %d bytes", maxText)
	}
	for _, pattern := range t.Allow {
		if server, tool, some := strings.Cut(pattern, "/"); server == "" || some && tool == "" || len(pattern) > maxText {
			return bad("%.80q is not SERVER or SERVER/TOOL, of at most %d bytes", pattern, maxText)
		}
	}
	return nil
}
