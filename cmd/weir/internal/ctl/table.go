package ctl

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/weir-go/weir/internal/action"
	"github.com/weir-go/weir/rule"
)

// table aligns rows in columns. A line of text ends one table, and the next row starts
// another.
type table struct{ *tabwriter.Writer }

func newTable(w io.Writer) *table {
	const gap = 2
	return &table{tabwriter.NewWriter(w, 0, 0, gap, ' ', 0)}
}

// printable keeps a caller's key from moving the cursor, or adding a row or a column.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

func (t *table) row(cells ...string) {
	for i, cell := range cells {
		cells[i] = cmp.Or(printable(cell), "-")
	}
	fmt.Fprintln(t, strings.Join(cells, "\t"))
}

func (t *table) line(format string, args ...any) {
	fmt.Fprintln(t, printable(fmt.Sprintf(format, args...)))
}

func (t *table) changes(changes []action.FieldChange) {
	for _, c := range changes {
		switch {
		case c.From == "":
			t.line("    + %s: %s", c.Field, c.To)
		case c.To == "":
			t.line("    - %s: %s", c.Field, c.From)
		default:
			t.line("    ~ %s: %s -> %s", c.Field, c.From, c.To)
		}
	}
}

func when(t time.Time) string { return t.Local().Format(time.DateTime) }

// span rounds up to a second.
func span(d time.Duration) string {
	if d <= 0 {
		return ""
	}
	return rule.FormatDuration((d + time.Second - 1).Truncate(time.Second))
}
