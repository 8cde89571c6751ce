package main

import (
	"bufio"
	"context"
	"flag"
	"fmt"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/internal/lint"
	"github.com/weir-go/weir/internal/response"
	"github.com/weir-go/weir/rule"
	"github.com/weir-go/weir/rulefile"
)

func checkCommand() command {
	return command{
		name: "check", args: "[flags] FILE...", maxArgs: -1,
		summary: "List the faults of a rules file, or its rules in plain words",
		help: `
Reads each rules file, in YAML or JSON, or standard input for "-". It prints the
rules of a valid file in plain words. For any other it prints every fault with
its line on standard error, and exits with status 1.

A valid rule that cannot do what it seems to gets a warning on standard error,
with the fix. Under --strict that also gives status 1.`,
		setup: func(flags *flag.FlagSet) action {
			quiet := flags.Bool("quiet", false, "print faults and warnings only")
			strict := flags.Bool("strict", false, "fail on a warning too")
			return func(_ context.Context, con console, paths []string) error {
				if len(paths) == 0 {
					return usagef("no file given")
				}
				var failed error
				for _, path := range paths {
					warnings, err := check(con, path, *quiet)
					if err != nil {
						fmt.Fprintln(con.err, err)
					}
					if err != nil || *strict && warnings > 0 {
						failed = errReported
					}
				}
				return failed
			}
		},
	}
}

func check(con console, path string, quiet bool) (warnings int, err error) {
	data, err := con.read(path, rulefile.MaxSize)
	if err != nil {
		return 0, err
	}
	rules, err := rulefile.ParseNamed(path, data)
	if err != nil {
		return 0, err
	}
	if !quiet {
		err = describe(con, path, rules)
	}
	for r := range rules.All() {
		for _, find := range []func(rule.Rule) (weir.Warning, bool){lint.Patterns, lint.Params, lint.Limits} {
			if w, found := find(r); found {
				warnings++
				fmt.Fprintf(con.err, "%s: warning: rule %q: %s: %s\n", path, w.Rule, w.Problem, w.Fix)
			}
		}
	}
	return warnings, err
}

func describe(con console, path string, rules weir.Rules) error {
	out := bufio.NewWriter(con.out)
	if rules.Refusal != nil {
		fmt.Fprintf(out, "refusal\n  by default, refuse with %s.\n", response.Describe(rules.Refusal))
	}
	var kind rule.Kind
	for _, d := range rulefile.Describe(rules) {
		if d.Kind != kind {
			kind = d.Kind
			fmt.Fprintf(out, "%s\n", kind)
		}
		fmt.Fprintf(out, "  %s\n", d.Text)
	}
	noun := "rules"
	if rules.Len() == 1 {
		noun = "rule"
	}
	fmt.Fprintf(out, "%s: %d %s, no faults\n", path, rules.Len(), noun)
	return out.Flush()
}
