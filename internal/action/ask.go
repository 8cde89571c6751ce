package action

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/driver"
)

const (
	answerTimeout = 3 * time.Second
	collectEvery  = 25 * time.Millisecond
	// maxRefusalsShown bounds the refusals of one finding, over all instances.
	maxRefusalsShown = 10
)

// Problem is what one instance could not do. It is plain data.
type Problem struct {
	Instance string `json:"instance"`
	Problem  string `json:"problem"`
}

// answers is what the guards said, by instance, and who said nothing. The absent were
// not waited for, as they had been silent for some seconds before.
type answers struct {
	from           map[string]Answer
	silent, absent []string
}

// ask sends a request to every guard that follows a store, and waits for them all. One
// guard that understands is enough for a check.
func ask(ctx context.Context, store cluster.ActionStore, r Request) (answers, error) {
	guards, err := receive[Status](ctx, store, statusMailbox)
	if err != nil {
		return answers{}, err
	}
	roster, err := receive[Status](ctx, store, rosterMailbox)
	if err != nil {
		return answers{}, err
	}
	var got answers
	if len(guards) > 0 {
		got, err = collect(ctx, store, r, guards)
	}
	got.absent = slices.DeleteFunc(slices.Sorted(maps.Keys(roster)), func(id string) bool {
		_, live := guards[id]
		_, answered := got.from[id]
		return live || answered
	})
	return got, err
}

func collect(ctx context.Context, store cluster.ActionStore, r Request, guards map[string]Status) (_ answers, err error) {
	id := newID()
	// A request can hold a secret, and must not be served late, so it is withdrawn.
	defer func() { _ = store.Post(context.WithoutCancel(ctx), driver.Message{Mailbox: driver.Requests, From: id}) }()
	if err := post(ctx, store, driver.Message{Mailbox: driver.Requests, From: id, TTL: answerTimeout}, r); err != nil {
		return answers{}, err
	}
	for deadline := time.Now().Add(answerTimeout); ; {
		select {
		case <-ctx.Done():
			return answers{}, ctx.Err()
		case <-time.After(collectEvery):
		}
		var got answers
		got.from, err = receive[Answer](ctx, store, answersTo(id))
		got.silent = slices.DeleteFunc(slices.Sorted(maps.Keys(guards)), func(id string) bool { _, answered := got.from[id]; return answered })
		if err != nil || len(got.silent) == 0 || r.Verb == VerbCheck && got.understood() || time.Now().After(deadline) {
			return got, err
		}
	}
}

func (a answers) instances() []string { return slices.Sorted(maps.Keys(a.from)) }

func (a answers) understood() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(a.from)), Answer.understood)
}

// done counts the guards that understood, and met no problem.
func (a answers) done() (n int) {
	for _, answer := range a.from {
		if answer.understood() && !slices.ContainsFunc(answer.Findings, func(f Finding) bool { return f.Problem != "" }) {
			n++
		}
	}
	return n
}

// mistake returns the most telling reason why no guard understood, or nil if none
// answered. Guards have different rules, so it suggests from the names of all.
func (a answers) mistake() error {
	var all *Unknown
	for _, id := range a.instances() {
		switch answer := a.from[id]; {
		case answer.Mistake != "":
			return answer.Mistake
		case answer.Unknown != nil:
			all = cmp.Or(all, &Unknown{What: answer.Unknown.What, Name: answer.Unknown.Name})
			all.Others = append(all.Others, answer.Unknown.Others...)
		}
	}
	if all == nil {
		return nil
	}
	return Mistake(all.Error())
}

// problems leaves out a guard that lacks the rule, as it has nothing to read or reset.
func (a answers) problems() []Problem {
	problems := []Problem{}
	for _, id := range a.instances() {
		if mistake := a.from[id].Mistake; mistake != "" {
			problems = append(problems, Problem{id, string(mistake)})
		}
		for _, f := range a.from[id].Findings {
			if f.Problem != "" {
				problems = append(problems, Problem{id, f.Rule + ": " + f.Problem})
			}
		}
	}
	for _, id := range a.silent {
		problems = append(problems, Problem{id, "did not answer in time"})
	}
	for _, id := range a.absent {
		problems = append(problems, Problem{id, "has died or is cut off from the store, and will catch up if it returns"})
	}
	return problems
}

// findings joins what the guards found under each rule.
func (a answers) findings() []Finding {
	type subject struct {
		rule string
		key  KeyID
	}
	joined := map[subject]*Finding{}
	for _, id := range a.instances() {
		for _, f := range a.from[id].Findings {
			about := subject{f.Rule, f.Key.ID}
			if joined[about] == nil {
				joined[about] = &Finding{Rule: f.Rule, Key: f.Key, Limits: f.Limits, Usage: []Usage{}, Refusals: []Refusal{}}
			}
			joined[about].add(id, f)
		}
	}
	findings := []Finding{}
	for _, f := range joined {
		slices.SortStableFunc(f.Usage, func(a, b Usage) int { return strings.Compare(a.Resource, b.Resource) })
		slices.SortStableFunc(f.Refusals, func(a, b Refusal) int { return b.Time.Compare(a.Time) })
		f.Refusals = f.Refusals[:min(len(f.Refusals), maxRefusalsShown)]
		findings = append(findings, *f)
	}
	slices.SortFunc(findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(b.Refused, a.Refused), cmp.Compare(b.used(), a.used()), strings.Compare(a.Rule, b.Rule))
	})
	return findings
}

func (f *Finding) add(instance string, other Finding) {
	f.Refused += other.Refused
	for _, r := range other.Refusals {
		r.Instance = instance
		f.Refusals = append(f.Refusals, r)
	}
	for _, u := range other.Usage {
		if u.Local {
			u.Instance = instance
		}
		// Every guard reads a fleet's count. In a reset, only the first sees what was used.
		i := slices.IndexFunc(f.Usage, func(have Usage) bool { return have.Resource == u.Resource && have.Instance == u.Instance })
		if i < 0 {
			f.Usage = append(f.Usage, u)
		} else if u.Used > f.Usage[i].Used {
			f.Usage[i] = u
		}
	}
}

func (f *Finding) used() (sum int) {
	for _, u := range f.Usage {
		sum += u.Used
	}
	return sum
}
