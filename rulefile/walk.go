package rulefile

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/weir-go/weir/internal/words"
)

const (
	maxMergeDepth = 16
	slashComment  = "has a comment that starts with /, want # in YAML and none in JSON"
)

// walker follows YAML's aliases and merges within a budget, and gathers faults.
type walker struct {
	faults  Faults
	place   Fault // the rule and field being read
	spent   int
	stopped bool
}

func (w *walker) fault(line int, problem string) {
	if len(w.faults) == maxFaults {
		w.stop(line, fmt.Sprintf("more than %d faults, and the rest are not listed", maxFaults))
	}
	if !w.stopped {
		f := w.place
		f.Line, f.Problem = line, problem
		w.faults = append(w.faults, f)
	}
}

// stop gives up on the whole file.
func (w *walker) stop(line int, problem string) {
	if !w.stopped {
		w.faults, w.stopped = append(w.faults, Fault{Line: line, Problem: problem}), true
	}
}

// resolve returns the node that n stands for, and charges for its text.
func (w *walker) resolve(n *yaml.Node) *yaml.Node {
	line := n.Line
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	w.spent += 1 + len(n.Value)
	if w.spent > MaxSize {
		w.stop(line, fmt.Sprintf("with its aliases written out, the file is larger than %d MB", MaxSize>>20))
	}
	if n.Style&yaml.TaggedStyle != 0 && n.Tag != tagString {
		w.fault(line, fmt.Sprintf("has the YAML tag %s, want none: put a value that starts with ! in quotes", words.Show(n.Tag)))
	}
	// In a list, YAML would fold such a comment and the next value into one.
	if n.Style == 0 && (strings.HasPrefix(n.Value, "//") || strings.HasPrefix(n.Value, "/* ")) {
		w.fault(line, slashComment)
	}
	return n
}

type pair struct {
	key   string
	line  int
	value *yaml.Node
}

// pairs lists a mapping's entries, with those of its "<<" merges. It reports a
// key that is given twice without naming it, if the keys can be secrets.
func (w *walker) pairs(mapping *yaml.Node, secret bool, depth int) []pair {
	if depth > maxMergeDepth {
		w.stop(mapping.Line, fmt.Sprintf("merges of aliases are nested more than %d deep", maxMergeDepth))
	}
	var merges []*yaml.Node
	pairs := make([]pair, 0, len(mapping.Content)/2)
	lines := map[string]int{}
	for entry := range slices.Chunk(mapping.Content, 2) {
		key, line := w.resolve(entry[0]), entry[0].Line
		first, twice := lines[key.Value]
		switch {
		case w.stopped:
			return nil
		case key.Kind != yaml.ScalarNode:
			w.fault(line, "a key is a list or a mapping, want text")
		case key.Tag == tagMerge:
			value := w.resolve(entry[1])
			if value.Kind == yaml.SequenceNode {
				merges = append(merges, value.Content...)
			} else {
				merges = append(merges, value)
			}
		case twice && secret:
			w.fault(line, fmt.Sprintf("repeats the key of line %d, want each once", first))
		case twice:
			w.place.Field = key.Value
			w.fault(line, fmt.Sprintf("is also on line %d, want it once", first))
			w.place.Field = ""
		default:
			lines[key.Value] = line
			pairs = append(pairs, pair{key.Value, line, entry[1]})
		}
	}
	for _, merge := range merges {
		from := w.resolve(merge)
		if w.stopped {
			return nil
		} else if from.Kind != yaml.MappingNode {
			w.fault(merge.Line, "<< merges something that is not a mapping")
			continue
		}
		for _, p := range w.pairs(from, secret, depth+1) {
			if _, overridden := lines[p.key]; !overridden {
				lines[p.key] = p.line
				pairs = append(pairs, p)
			}
		}
	}
	return pairs
}
