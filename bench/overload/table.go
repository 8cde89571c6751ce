package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// row is a scenario under one guard.
type row struct {
	scenario
	guard string
}

// table prints rows as they finish, and counts Weir's misses.
type table struct {
	trace time.Duration

	mu     sync.Mutex
	missed int
}

// fill runs the light rows, some at once, and then each of the others alone.
func (t *table) fill(r *runner, rows []row, parallel int) error {
	measureCapacity := func(row row) error {
		_, err := r.streamCapacities(row.scenario)
		return err
	}
	score := func(row row) error {
		o, err := r.score(row.scenario, row.guard)
		if err == nil {
			t.print(row, r.procs, o)
		}
		return err
	}
	light := slices.DeleteFunc(slices.Clone(rows), func(row row) bool { return !row.light })
	heavy := slices.DeleteFunc(slices.Clone(rows), func(row row) bool { return row.light })
	// No capacity is measured beside a row that may have collapsed.
	if err := each(light, parallel, measureCapacity); err != nil {
		return err
	}
	return errors.Join(each(light, parallel, score), each(heavy, 1, score))
}

// each calls do for every row, some at once, and returns the first error.
func each(rows []row, parallel int, do func(row) error) error {
	var running errgroup.Group
	running.SetLimit(parallel)
	for _, row := range rows {
		running.Go(func() error {
			if err := do(row); err != nil {
				return fmt.Errorf("%s: %w", row.name, err)
			}
			return nil
		})
	}
	return running.Wait()
}

// A row is marked when the generator sent more than maxLagged of its requests
// over maxLag late, since its figures then show a busy machine too.
const (
	maxLag    = 25 * time.Millisecond
	maxLagged = 0.005
)

func (t *table) print(row row, procs int, o outcome) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.printTrace(o)
	var texts []string
	verdict := ""
	for _, f := range row.figures {
		text, met := f.read(o)
		texts = append(texts, text)
		if !met && row.guard == weirGuard {
			verdict = "  MISSED"
		}
	}
	if verdict != "" {
		t.missed++
	}
	lagged := o.samples().Lagged(maxLag)
	if lagged > maxLagged {
		verdict += fmt.Sprintf("  (the generator was late for %.1f%%)", 100*lagged)
	}
	guard := row.guard
	if guard == handSet {
		guard = fmt.Sprint(handSet, "=", row.server.Limit)
	}
	fmt.Printf("%-18s %-11s procs %d  1x = %4.0f/s  %s%s\n", row.name, guard, procs, o.streams[0].capacity, strings.Join(texts, ", "), verdict)
}

func (t *table) printTrace(o outcome) {
	for at := time.Duration(0); t.trace > 0 && at < o.until; at += t.trace {
		fmt.Fprintf(os.Stderr, "%8v", at)
		for _, s := range o.streams {
			sum := s.samples.Between(at, at+t.trace).Summarize(o.deadline)
			fmt.Fprintf(os.Stderr, " | %s sent %5d  shed %5d  goodput %.2f  p99 %6v", s.name, sum.Sent, sum.Shed,
				float64(sum.Good)/s.capacity/t.trace.Seconds(), sum.P99.Round(time.Millisecond))
		}
		fmt.Fprintln(os.Stderr)
	}
}
