package weir

import (
	"log/slog"

	"github.com/weir-go/weir/internal/ban"
	"github.com/weir-go/weir/internal/lint"
	"github.com/weir-go/weir/observe"
	"github.com/weir-go/weir/rule"
)

// Warning is a set-up that cannot do what it seems to.
type Warning = observe.Warning

// The codes of the guard's own warnings, beside those of package lint.
const (
	warnMissingParam = lint.MissingParam
	warnHiddenMux    = "hidden-mux"
	warnNoRoute      = "no-route"
	warnNoRequests   = "no-requests"
	warnNoStatus     = "no-status"
	warnMetTwice     = "met-twice"
	warnResourceCap  = "resource-cap"
	warnStateCap     = "state-cap"
	warnKeyCap       = "key-cap"
)

// Warn reports a set-up that cannot work, as an adapter may find. The warning goes
// to the log, and shows in [Snapshot], the metrics and the dashboard. One that names
// a rule is withdrawn when that rule changes.
//
// A guard gives one warning for each code and rule, at most 10 of one code and 100
// in all. It drops any other at little cost, so Warn may be called for each request.
func (g *Guard) Warn(w Warning) {
	if g.warnings.Add(w) {
		logWarning(g.logger, w)
	}
}

func logWarning(logger *slog.Logger, w Warning) {
	if logger == nil {
		logger = slog.Default()
	}
	if w.Rule != "" {
		logger = logger.With("rule", w.Rule)
	}
	logger.Warn("weir: "+w.Problem, "fix", w.Fix, "code", w.Code)
}

// withdrawWarnings drops those about the rules that a change replaced.
func (g *Guard) withdrawWarnings(old, current *ruleSet) {
	g.warnings.Withdraw(func(w Warning) bool { return old.byID[w.Rule] != nil && old.byID[w.Rule] != current.byID[w.Rule] })
}

func (g *Guard) lint(defs []*definition) {
	for _, d := range defs {
		for _, find := range []func(rule.Rule) (Warning, bool){lint.Patterns, lint.Limits} {
			if w, found := find(d.plain); found {
				g.Warn(w)
			}
		}
	}
}

func (g *Guard) warnOfKeyCap(rule string) {
	g.Warn(Warning{
		Code: warnKeyCap, Rule: rule,
		Problem: "a hotspot rule is at its cap on keys, and has forgotten some that had not recovered",
		Fix:     "raise MaxKeys, or shorten the rule's period",
	})
}

func banCapWarning(rule string) Warning {
	return Warning{Code: ban.CapCode, Rule: rule, Problem: ban.CapProblem, Fix: ban.CapFix}
}
