package dashboard

import (
	"slices"
	"strings"

	"github.com/weir-go/weir/dashboard/internal/rulebook"
)

// search keeps the rules whose rows, params or listed values hold every word of a text.
// It reads secrets only as they are masked, so a search tells nothing of them.
func search(all []listed, text string, mask rulebook.Mask) []listed {
	wanted := strings.Fields(strings.ToLower(text))
	if len(wanted) == 0 {
		return all
	}
	return slices.DeleteFunc(all, func(l listed) bool {
		words := append([]string{l.ID, l.Resource, string(l.Kind), "from " + l.source, l.effect(), l.param}, l.Except...)
		if l.Shadow || l.shadowedByAction {
			words = append(words, "shadow")
		}
		if l.Disabled {
			words = append(words, "disabled")
		}
		if !l.nameOnly {
			words = append(words, l.Terms(mask)...)
		}
		shown := strings.ToLower(strings.Join(words, "\n"))
		return slices.ContainsFunc(wanted, func(word string) bool { return !strings.Contains(shown, word) })
	})
}
