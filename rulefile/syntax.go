package rulefile

import (
	"bytes"
	"fmt"
	"slices"
	"sort"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// These bound the files that are parsed again and again to find a fault's line.
const (
	maxBisected       = 256 << 10
	maxBisectedValues = 50_000
)

// syntaxFault words an error of the YAML library, and finds its line.
func syntaxFault(data []byte, err error) *Fault {
	line, problem := splitError(err)
	if len(data) > maxBisected || countValues(data) > maxBisectedValues {
		return &Fault{Line: line, Problem: "bad syntax here or below: " + advise(problem)}
	}
	// The library gives the line where the enclosing list or mapping began, or
	// none. The fault is on the last line of the shortest start that has it too.
	lines := slices.Collect(bytes.Lines(data))
	line = min(line, len(lines))
	line += sort.Search(len(lines)-line, func(i int) bool {
		_, cut := splitError(yaml.Unmarshal(slices.Concat(lines[:line+i]...), new(yaml.Node)))
		return cut == problem
	})
	// These make the library stumble a line or two later.
	const lookBack = 3
	for i := max(0, line-lookBack); i < line; i++ {
		if text := string(lines[i]); strings.HasPrefix(strings.TrimSpace(text), "//") {
			return &Fault{Line: i + 1, Problem: "bad syntax: the line " + slashComment}
		} else if strings.HasPrefix(text, "```") {
			return &Fault{Line: i + 1, Problem: "bad syntax: the line is a Markdown fence, want only what it encloses"}
		} else if strings.Contains(text, ":\u00a0") || strings.HasPrefix(strings.TrimLeft(text, " -"), "\u00a0") {
			return &Fault{Line: i + 1, Problem: "bad syntax: the line has a no-break space, want a plain one"}
		}
	}
	return &Fault{Line: line, Problem: "bad syntax: " + advise(problem)}
}

func splitError(err error) (line int, problem string) {
	if err == nil {
		return 1, ""
	}
	problem = strings.TrimPrefix(err.Error(), "yaml: ")
	where, rest, _ := strings.Cut(strings.TrimPrefix(problem, "line "), ": ")
	if line, err := strconv.Atoi(where); err == nil {
		return line, rest
	}
	return 1, problem
}

// advise adds what usually causes the problem in a rules file.
func advise(problem string) string {
	advice := ""
	switch has := func(text string) bool { return strings.Contains(problem, text) }; {
	case has("unknown anchor"), has("alphabetic or numeric"):
		advice = "; put a pattern that starts with * in quotes"
	case has("cannot start any token"), has("tab character"):
		advice = "; indent with spaces, not tabs, and quote a value that starts with @, % or `"
	case has("expected ',' or"):
		advice = "; close each bracket, put commas between values, and quote one that holds a bracket or a ?"
	case has("expected node content"):
		advice = `; quote a value that starts with a colon, such as "::1", and close each bracket`
	case has("expected key"), has("expected '-'"), has("mapping values are not allowed"):
		advice = "; check the indentation, and quote a value that holds a colon and a space"
	}
	return fmt.Sprintf("%.200s%s", problem, advice)
}
