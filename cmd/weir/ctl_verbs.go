package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	act "github.com/weir-go/weir/internal/action"
	"github.com/weir-go/weir/internal/words"
	"github.com/weir-go/weir/rulefile"
)

// ctlVerbs is in the order of the help.
func ctlVerbs() []ctlVerb {
	const many = -1
	type flags = ctlFlags
	onRule := func(kind act.Kind) func(*flags, context.Context, []string) error {
		return func(c *flags, ctx context.Context, args []string) error {
			return c.take(ctx, act.Order{Kind: kind}, args[0], args[1:])
		}
	}
	return []ctlVerb{
		{"top", "", "live traffic", 0, 0, "once", (*flags).top},
		{"keys", "", "the hottest keys, with their IDs", 0, 0, "", func(c *flags, ctx context.Context, _ []string) error { return c.Keys(ctx) }},
		{"lookup", "PARAM=VALUE...", "a key's usage and refusals under every rule", 0, many, "key",
			func(c *flags, ctx context.Context, args []string) error { return c.look(ctx, "", args) }},
		{"usage", "RULE PARAM=VALUE...", "the same under one rule", 1, many, "key resource",
			func(c *flags, ctx context.Context, args []string) error { return c.look(ctx, args[0], args[1:]) }},
		{"reset", "RULE PARAM=VALUE...", "forget what a key has used", 1, many, "key resource note", onRule(act.Reset)},
		{"limit", "RULE LIMIT PARAM=VALUE...", "give a key another limit", 2, many, "key for note", (*flags).limit},
		{"block", "RULE PARAM=VALUE...", "refuse a key wherever the rule applies", 1, many, "key for note", onRule(act.Block)},
		{"shadow", "RULE", "put a rule in shadow mode", 1, 1, "for note", onRule(act.Shadow)},
		{"breaker", "RESOURCE open|closed|auto", "force a breaker, or release it", 2, 2, "for note", (*flags).breaker},
		{"actions", "", "the actions in force", 0, 0, "", func(c *flags, ctx context.Context, _ []string) error { return c.Actions(ctx) }},
		{"undo", "ID", "end an action", 1, 1, "note", func(c *flags, ctx context.Context, args []string) error { return c.Undo(ctx, args[0]) }},
		{"history", "", "who changed what, and why", 0, 0, "last",
			func(c *flags, ctx context.Context, _ []string) error { return c.History(ctx, int(min(c.last, 1<<20))) }},
		{"rules list", "[WORD...]", "the names of all rules, from any source", 0, many, "",
			func(c *flags, ctx context.Context, args []string) error {
				return c.ListRules(ctx, strings.Join(args, " "))
			}},
		{"rules get", "", "the fleet's rules as a rules file", 0, 0, "", func(c *flags, ctx context.Context, _ []string) error { return c.GetRules(ctx) }},
		{"rules diff", "FILE", "what a rules file would change", 1, 1, "", (*flags).diffRules},
		{"rules put", "FILE", "make it the fleet's rules", 1, 1, "note base", (*flags).putRules},
	}
}

// subjectOf reads a key's params. An error does not quote one, as it can be a secret.
func (c *ctlFlags) subjectOf(rule string, pairs []string) (act.Subject, error) {
	s := c.subject
	s.Rule, s.Params = rule, map[string]string{}
	// JSON would replace the bytes that are not UTF-8, and so name something else.
	if !utf8.ValidString(rule) || !utf8.ValidString(s.Resource) {
		return s, usagef("the name of the rule or resource is not UTF-8")
	}
	for i, pair := range pairs {
		if !utf8.ValidString(pair) {
			return s, usagef("param %d is not UTF-8, want --key with the ID that weir ctl keys prints", i+1)
		}
		name, value, found := strings.Cut(pair, "=")
		if !found || name == "" {
			return s, usagef("param %d is not PARAM=VALUE, such as ip=203.0.113.9 or header:X-Api-Key=abc", i+1)
		}
		if _, twice := s.Params[name]; twice {
			return s, usagef("the param %.40q is given twice, want one key at a time", name)
		}
		s.Params[name] = value
	}
	return s, nil
}

func (c *ctlFlags) look(ctx context.Context, rule string, pairs []string) error {
	s, err := c.subjectOf(rule, pairs)
	if err != nil {
		return err
	}
	return c.Look(ctx, s)
}

func (c *ctlFlags) take(ctx context.Context, o act.Order, rule string, pairs []string) (err error) {
	o.Subject, err = c.subjectOf(rule, pairs)
	if err != nil {
		return err
	}
	o.For = c.lasts
	if err := o.Validate(); err != nil {
		return usageError{err}
	}
	return c.Take(ctx, o)
}

func (c *ctlFlags) limit(ctx context.Context, args []string) error {
	limit, err := strconv.Atoi(args[1])
	if err != nil {
		return usagef("the limit is not a whole number, want weir ctl limit RULE LIMIT PARAM=VALUE")
	}
	return c.take(ctx, act.Order{Kind: act.Limit, Limit: &limit}, args[0], args[2:])
}

func (c *ctlFlags) breaker(ctx context.Context, args []string) error {
	states := []string{string(act.Open), string(act.Closed), string(act.Auto)}
	if !slices.Contains(states, args[1]) {
		return usagef("a breaker cannot be %.40q%s", args[1], words.Suggest(args[1], states))
	}
	c.subject.Resource = args[0]
	return c.take(ctx, act.Order{Kind: act.Kind(args[1])}, "", nil)
}

func (c *ctlFlags) top(ctx context.Context, _ []string) error {
	terminal := false
	if file, ok := c.Out.(*os.File); ok {
		info, err := file.Stat()
		terminal = err == nil && info.Mode()&os.ModeCharDevice != 0
	}
	return c.Top(ctx, c.once, terminal)
}

// readRules checks a file here, so that its faults come with its name.
func (c *ctlFlags) readRules(path string) ([]byte, error) {
	file, err := c.con.read(path, rulefile.MaxSize)
	if err != nil {
		return nil, err
	}
	// That is what a pipeline's failed step leaves.
	if len(bytes.TrimSpace(file)) == 0 {
		return nil, fmt.Errorf("%s is empty, want rules, or {} for none", path)
	}
	_, err = rulefile.ParseNamed(path, file)
	return file, err
}

func (c *ctlFlags) diffRules(ctx context.Context, args []string) error {
	file, err := c.readRules(args[0])
	differs := false
	if err == nil {
		differs, err = c.DiffRules(ctx, file)
	}
	switch {
	case err != nil:
		return troubleError{err}
	case differs:
		return errReported
	}
	return nil
}

func (c *ctlFlags) putRules(ctx context.Context, args []string) error {
	file, err := c.readRules(args[0])
	if err != nil {
		return err
	}
	return c.PutRules(ctx, file, c.base)
}
