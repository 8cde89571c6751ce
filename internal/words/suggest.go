package words

import (
	"fmt"
	"slices"
	"strings"
)

const (
	maxSuggestions = 3
	// maxCompared bounds the bytes of a name that are compared.
	maxCompared = 200
)

// Suggest returns words to append to an error about a wrong name: the names most
// like it, or else the first few that there are. With no names it returns "".
func Suggest(wrong string, names []string) string {
	switch alike := Alike(wrong, names); {
	case len(alike) > 0:
		return "; did you mean " + quoteSome(alike) + "?"
	case len(names) > 0:
		return "; want " + quoteSome(distinct(names))
	}
	return ""
}

// Alike returns the names that are nearest to a wrong one, if they hold it or are
// only a few slips away.
func Alike(wrong string, names []string) (alike []string) {
	least := max(2, len(fold(wrong))/3)
	for _, name := range distinct(names) {
		switch d := distance(fold(wrong), fold(name)); {
		case d < least:
			least, alike = d, []string{name}
		case d == least:
			alike = append(alike, name)
		}
	}
	return alike
}

func distinct(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

func fold(name string) string { return strings.ToLower(name[:min(len(name), maxCompared)]) }

func quoteSome(names []string) string {
	var c Clauses
	for _, name := range names[:min(len(names), maxSuggestions)] {
		c.Add("%.200q", name)
	}
	if more := len(names) - maxSuggestions; more > 0 {
		return fmt.Sprintf("%s or one of %d more", c.Join(", "), more)
	}
	return c.Join(" or ")
}

// distance is Levenshtein's, but a part of a name is one step from the whole.
func distance(part, whole string) int {
	if part != whole && part != "" && strings.Contains(whole, part) {
		return 1
	}
	row := make([]int, len(whole)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(part) {
		diagonal := row[0]
		row[0]++
		for j := range len(whole) {
			if part[i] != whole[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(whole)]
}
