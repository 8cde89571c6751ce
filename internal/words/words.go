// Package words helps each kind of rule to describe itself in plain words.
package words

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/weir-go/weir/internal/field"
	"github.com/weir-go/weir/rule"
)

// Clauses is the parts of a sentence. The zero value is empty and ready.
type Clauses []string

// Add appends a clause.
func (c *Clauses) Add(format string, args ...any) { *c = append(*c, fmt.Sprintf(format, args...)) }

// AddIf appends a clause if it is wanted.
func (c *Clauses) AddIf(wanted bool, format string, args ...any) {
	if wanted {
		c.Add(format, args...)
	}
}

// Join returns the sentence.
func (c Clauses) Join(separator string) string { return strings.Join(c, separator) }

// Count returns "1 call" or "2 calls".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

// Span writes an optional duration.
func Span(d *time.Duration, fallback time.Duration) string {
	return rule.FormatDuration(field.Or(d, fallback))
}

// Percent writes an optional fraction.
func Percent(fraction *float64) string { return fmt.Sprintf("%.6g%%", 100*field.Or(fraction, 0)) }

// List shows each name, with a separator between them.
func List(names []string, separator string) string {
	var c Clauses
	for _, name := range names {
		c = append(c, Show(name))
	}
	return c.Join(separator)
}

// Some lists the first few values.
func Some(values []string) string {
	const few = 5
	if len(values) > few {
		return fmt.Sprintf("%s or %d more", List(values[:few], ", "), len(values)-few)
	}
	return List(values, ", ")
}

// Show keeps users' text short and on one line, and quotes it unless it is a
// plain word.
func Show(text string) string {
	quoted := fmt.Sprintf("%.80q", text)
	if text != "" && quoted[1:len(quoted)-1] == text && !strings.Contains(text, " ") {
		return text
	}
	return quoted
}
