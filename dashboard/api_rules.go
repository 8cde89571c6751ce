package dashboard

import (
	"math"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/dashboard/internal/board"
	"github.com/weir-go/weir/dashboard/internal/rulebook"
	"github.com/weir-go/weir/internal/jsonhttp"
	"github.com/weir-go/weir/internal/words"
	"github.com/weir-go/weir/rule"
	"github.com/weir-go/weir/rulefile"
)

// listed is a rule and where it comes from.
type listed struct {
	rulebook.Entry
	source string
	// nameOnly says that the rule's settings are not known here.
	nameOnly         bool
	param            string
	shadowedByAction bool
}

// reported lists a rule of which only a snapshot tells.
func reported(r weir.RuleStats) listed {
	scope := rule.Scope{Resource: r.Resource, Shadow: r.Shadow && !r.ShadowedByAction, Disabled: r.Disabled}
	return listed{Entry: rulebook.Entry{Kind: r.Kind, ID: r.Name, Scope: scope}, source: r.Source, nameOnly: true, param: r.Param}
}

func (l listed) effect() string {
	switch {
	case l.Kind == rule.KindCheck:
		return "a check in the program's own code."
	case l.nameOnly && l.param != "":
		return "by " + l.param + "."
	case l.nameOnly:
		return ""
	}
	return l.Effect()
}

func list(source string, entries []rulebook.Entry) []listed {
	all := make([]listed, len(entries))
	for i, e := range entries {
		all[i] = listed{Entry: e, source: source}
	}
	return all
}

type ruleRow struct {
	rule.Scope
	Kind   rule.Kind `json:"kind"`
	Source string    `json:"source"`
	Effect string    `json:"effect,omitempty"`
	Tag    string    `json:"tag,omitempty"`
	// Conditions stands in for the Scope's When and Unless, which can hold secrets.
	Conditions string `json:"conditions,omitempty"`
	// ShadowedByAction says that the rule itself is not in shadow mode, and an action puts it there.
	ShadowedByAction bool `json:"shadowed_by_action,omitempty"`
	weir.Decisions
	Bans uint64 `json:"bans,omitempty"`
}

type ruleList struct {
	Rules   []ruleRow `json:"rules"`
	Total   int       `json:"total"`
	Matched int       `json:"matched"`
	Offset  int       `json:"offset"`
	// Editable says that this request could change the rules of Source.
	Editable bool               `json:"editable"`
	Source   string             `json:"source"`
	History  []cluster.Revision `json:"history"`
	Warning  string             `json:"warning,omitempty"`
}

func (s *site) listRules(r request) (any, error) {
	offset, limit, err := r.rows()
	if err != nil {
		return nil, err
	}
	page, err := s.page(r.Context())
	if err != nil {
		return nil, err
	}
	reply := ruleList{Rules: []ruleRow{}, History: []cluster.Revision{}, Editable: r.role == Editor, Source: s.source}
	if s.book != nil {
		history, err := s.book.Store.RulesHistory(r.Context())
		if err != nil {
			return nil, err
		}
		reply.History = append(reply.History, history...)
	}
	all, stats := append(list(s.source, page.Entries), s.others()...), s.board.Rules()
	reply.Total, reply.Warning = len(all), s.warning(page, stats)
	for i := range all {
		all[i].shadowedByAction = stats[all[i].ID].ShadowedByAction
	}
	all = search(all, r.query("search"), s.mask)
	reply.Matched = len(all)
	all, reply.Offset = board.Page(all, offset, limit)
	for _, l := range all {
		row := ruleRow{Scope: l.Scope, Kind: l.Kind, Source: l.source, Effect: l.effect(), Decisions: stats[l.ID].Decisions, Bans: stats[l.ID].Bans}
		row.Name, row.ShadowedByAction = l.ID, l.shadowedByAction
		row.When, row.Unless, row.Conditions = nil, nil, words.Conditions(&l.Scope)
		if !l.nameOnly {
			row.Tag = l.Tag()
		}
		reply.Rules = append(reply.Rules, row)
	}
	return reply, nil
}

func (s *site) warning(page *rulebook.Page, enforced map[string]weir.RuleStats) string {
	if page.Unreadable != nil {
		return page.Unreadable.Error()
	}
	if s.fleet != nil && page.Version == (cluster.Version{}) {
		for _, r := range enforced {
			if r.Source == s.source {
				return "the store has lost the rules that instances still enforce, and saving a rule here replaces them all"
			}
		}
	}
	return ""
}

func (s *site) readRule(r request) (any, error) {
	page, err := s.page(r.Context())
	if err != nil {
		return nil, err
	}
	name := r.query("name")
	for _, l := range append(list(s.source, page.Entries), s.others()...) {
		if l.ID == name && !l.nameOnly {
			return l.Form(s.mask)
		}
	}
	return nil, rulebook.NoRule(name, page.Entries)
}

func (s *site) addRule(r request) (any, error) {
	var form rulebook.Form
	if err := r.decode(&form); err != nil {
		return nil, err
	}
	return s.book.Add(r.Context(), r.by, form)
}

func (s *site) replaceRule(r request) (any, error) {
	var form rulebook.Form
	if err := r.decode(&form); err != nil {
		return nil, err
	}
	return s.book.Replace(r.Context(), r.by, r.query("name"), form)
}

func (s *site) removeRule(r request) (any, error) {
	return s.book.Remove(r.Context(), r.by, r.query("name"), r.query("tag"))
}

// revision returns the number of the revision that a request names.
func (s *site) revision(r request) (int64, error) {
	number, err := r.number("number", 0, math.MaxInt32)
	if err == nil && (s.book == nil || number == 0) {
		err = cluster.ErrNoRules
	}
	return int64(number), err
}

func (s *site) readRevision(r request) (any, error) {
	number, err := s.revision(r)
	if err != nil {
		return nil, err
	}
	return s.book.Changes(r.Context(), number)
}

func (s *site) previewRollback(r request) (any, error) {
	number, err := s.revision(r)
	if err != nil {
		return nil, err
	}
	old, err := s.book.Revision(r.Context(), number)
	if err != nil {
		return nil, err
	}
	return s.book.Preview(r.Context(), old)
}

// previewFile compares the current rules with the rules file in the body.
func (s *site) previewFile(r request) (any, error) {
	text, err := jsonhttp.Body(r.Request, rulefile.MaxSize)
	if err != nil {
		return nil, badRequest{err}
	}
	rules, err := rulefile.Parse(text)
	if err != nil {
		return nil, badRequest{err}
	}
	return s.book.Preview(r.Context(), rulebook.SetOf(rules))
}

func (s *site) rollBack(r request) (any, error) {
	var to struct {
		Base   cluster.Version `json:"base"`
		Number int64           `json:"number"`
	}
	if err := r.decode(&to); err != nil {
		return nil, err
	}
	return s.book.Rollback(r.Context(), r.by, to.Base, to.Number)
}
