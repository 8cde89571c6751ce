// Package sentinel converts the JSON rules of Alibaba Sentinel, for Java or for
// Go, to Weir's. It tells the dialect and the kind of each rule by its fields.
package sentinel

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/rule"
	"github.com/weir-go/weir/rulefile"
)

// File is a JSON array of Sentinel rules, of up to [rulefile.MaxSize] bytes.
type File struct {
	Name string
	Data []byte
}

// Result is the outcome of an import. It is plain data.
type Result struct {
	// Rules is valid, and has at most [rulefile.MaxRules] rules.
	Rules weir.Rules
	// Problems names each rule that was not carried over faithfully.
	Problems []Problem
	// Notes says what the faithful rules need from the program, or why they look
	// different.
	Notes []string
}

// Problem is a rule, or a whole file, that was left out or changed. It is plain
// data.
type Problem struct {
	File string
	// Number counts the file's rules from 1. It is 0 for the whole file.
	Number   int
	Resource string
	// Kept says that the nearest rule is in the result.
	Kept   bool
	Reason string
}

func (p Problem) String() string {
	where, verdict := p.File, "left out"
	if p.Number > 0 {
		where += fmt.Sprintf(": rule %d", p.Number)
	}
	if p.Resource != "" {
		where += fmt.Sprintf(" (%.200q)", p.Resource)
	}
	if p.Kept {
		verdict = "changed"
	}
	return where + ": " + verdict + ": " + p.Reason
}

// Import converts the files to one set of rules. One bad rule or file does not
// stop the rest.
func Import(files ...File) Result {
	im := &importer{names: map[string]int{}, authorities: map[string]bool{}, origins: map[string][]string{}, others: map[string][]int{}}
	for _, file := range files {
		items, err := split(file.Data)
		if err == nil && im.count+len(items) > rulefile.MaxRules {
			err = errTooMany
		}
		if err != nil {
			im.Problems = append(im.Problems, Problem{File: file.Name, Reason: err.Error()})
			continue
		}
		im.count += len(items)
		im.file(file.Name, items)
	}
	im.exemptNamedOrigins()
	return im.Result
}

var errTooMany = fmt.Errorf("there are more than %d rules", rulefile.MaxRules)

// importer holds what rules need to know of each other.
type importer struct {
	Result
	count       int
	names       map[string]int      // how many rules wanted each name
	authorities map[string]bool     // resources that have an authority rule
	origins     map[string][]string // callers that a resource's flow rules name
	others      map[string][]int    // hotspot rules for the callers that none names
}

func split(data []byte) ([]json.RawMessage, error) {
	if len(data) > rulefile.MaxSize {
		return nil, fmt.Errorf("the file is larger than %d MB", rulefile.MaxSize>>20)
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	if !utf8.Valid(data) {
		return nil, errors.New("the text is not UTF-8, want the file saved as UTF-8")
	}
	if len(bytes.TrimSpace(data)) == 0 {
		return nil, errors.New("line 1: the file is empty, want a JSON array of rules")
	}
	var items []json.RawMessage
	err = json.Unmarshal(data, &items)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := 1 + bytes.Count(data[:max(0, syntax.Offset-1)], []byte("\n"))
		return nil, fmt.Errorf("line %d: not valid JSON, which has no comments or trailing commas: %w", line, err)
	}
	if items == nil {
		return nil, errors.New("the file is not a JSON array of rules")
	}
	return items, nil
}

func (im *importer) file(name string, items []json.RawMessage) {
	sources := make([]*source, len(items))
	for i, item := range items {
		sources[i] = newSource(item)
	}
	for i, convert := range recognize(name, sources) {
		s := sources[i]
		resource := s.text("resource")
		convert(im, s)
		s.reportUnread()
		if s.failure == "" {
			im.keep(s)
		}
		if s.failure != "" {
			im.Problems = append(im.Problems, Problem{name, i + 1, resource, false, s.failure})
			continue
		}
		if len(s.changes) > 0 {
			im.Problems = append(im.Problems, Problem{name, i + 1, resource, true, strings.Join(slices.Compact(s.changes), "; ")})
		}
		for _, note := range s.notes {
			if !slices.Contains(im.Notes, note) {
				im.Notes = append(im.Notes, note)
			}
		}
	}
}

// keep adds a converted rule to the result, if Weir takes it.
func (im *importer) keep(s *source) {
	if im.Rules.Len()+s.out.Len() > rulefile.MaxRules {
		s.fail("%v", errTooMany)
		return
	}
	r, all := &s.out, &im.Rules
	for one := range r.All() {
		im.name(&one.Common().Name, one.ID())
	}
	_, err := weir.Collect(*r)
	if fault, ok := errors.AsType[rule.Fault](err); ok {
		s.fail("as a %s rule, its %s %s", fault.Kind, fault.Field, fault.Problem)
		return
	}
	if s.otherOrigins {
		resource := r.Hotspot[0].Resource
		im.others[resource] = append(im.others[resource], len(all.Hotspot))
	}
	for one := range r.All() {
		all.Add(one)
	}
}

// name numbers the rules that would have one name, which Sentinel allows.
func (im *importer) name(name *string, id string) {
	im.names[id]++
	if im.names[id] > 1 {
		*name = fmt.Sprintf("%d:%s", im.names[id], id) // no default name starts with a digit
	}
}
