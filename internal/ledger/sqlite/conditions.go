package sqlite

import (
	"strconv"
	"strings"
)

// conditions builds a WHERE clause. Values only ever go in as arguments.
type conditions struct {
	terms []string
	args  []any
}

func (c *conditions) add(term string, args ...any) {
	c.terms, c.args = append(c.terms, term), append(c.args, args...)
}

func (c *conditions) sql() string {
	if len(c.terms) == 0 {
		return ""
	}
	return " WHERE " + strings.Join(c.terms, " AND ")
}

// oneOf requires column to hold one of values, and reports whether there are any.
func oneOf[T ~string](c *conditions, column string, values []T) bool {
	if len(values) == 0 {
		return false
	}
	c.add(column + " IN (" + placeholders(len(values)) + ")")
	for _, v := range values {
		c.args = append(c.args, string(v))
	}
	return true
}

func limit(n int) string {
	if n <= 0 {
		return ""
	}
	return " LIMIT " + strconv.Itoa(n)
}
