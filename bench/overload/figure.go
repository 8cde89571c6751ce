package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/weir-go/weir/bench/loadgen"
)

// outcome is what one run of a scenario left to score.
type outcome struct {
	streams []streamOutcome
	// The scored span, counted from the start of the run.
	from, until time.Duration
	stallEnd    time.Duration
	deadline    time.Duration
	usage       usage
	// cpuShare is the server's CPU time over what its processors had to give.
	cpuShare float64
}

type streamOutcome struct {
	name     string
	capacity float64 // requests a second
	samples  loadgen.Samples
}

// samples returns the scored requests of every stream.
func (o outcome) samples() loadgen.Samples {
	var all loadgen.Samples
	for _, s := range o.streams {
		all = append(all, s.samples.Between(o.from, o.until)...)
	}
	return all
}

func (o outcome) summary() loadgen.Summary { return o.samples().Summarize(o.deadline) }

// room is the requests that the first stream's bottleneck can answer in the
// scored span.
func (o outcome) room() float64 { return o.streams[0].capacity * (o.until - o.from).Seconds() }

// figure is a number that a row prints, and the range that is its target.
type figure struct {
	name, format string
	value        func(outcome) float64
	least, most  float64
}

func newFigure(name, format string, value func(outcome) float64) figure {
	return figure{name: name, format: format, value: value, least: math.Inf(-1), most: math.Inf(1)}
}

func percent(part, whole int) float64 { return 100 * float64(part) / float64(whole) }

// goodput is answers in time over what the unguarded server answers to
// closed-loop clients.
func goodput() figure {
	return newFigure("goodput", "%.3f", func(o outcome) float64 { return float64(o.summary().Good) / o.room() })
}

// goodWork is goodput with each answer weighed by its cost, so that a guard
// gains nothing by preferring cheap calls.
func goodWork() figure {
	return newFigure("by work", "%.3f", func(o outcome) float64 { return o.summary().GoodWork / o.room() })
}

func inTime() figure {
	return newFigure("in time", "%.2f%%", func(o outcome) float64 {
		sum := o.summary()
		return percent(sum.Good, sum.Sent)
	})
}

func shed() figure {
	return newFigure("shed", "%.2f%%", func(o outcome) float64 {
		sum := o.summary()
		return percent(sum.Shed, sum.Sent)
	})
}

func p99() figure {
	return newFigure("p99", "%.0f ms", func(o outcome) float64 { return float64(o.summary().P99) / float64(time.Millisecond) })
}

func lastShed() figure {
	return newFigure("last shed at", "%.2f s", func(o outcome) float64 { return max(0, o.summary().LastShed-o.from).Seconds() })
}

func jainIndex() figure {
	return newFigure("Jain's index", "%.3f", func(o outcome) float64 { return o.samples().Fairness(o.room(), o.deadline) })
}

func cpuShare() figure {
	return newFigure("CPU", "%.2f", func(o outcome) float64 { return o.cpuShare })
}

func peakInFlight() figure {
	return newFigure("most in flight", "%.0f", func(o outcome) float64 { return float64(o.usage.PeakInFlight) })
}

func peakMemory() figure {
	return newFigure("memory over limit", "%.2f", func(o outcome) float64 { return float64(o.usage.PeakMemory) / memoryLimit })
}

// of narrows a figure to one stream.
func (f figure) of(name string) figure {
	return f.narrowed(name+" "+f.name, func(o *outcome) {
		i := slices.IndexFunc(o.streams, func(s streamOutcome) bool { return s.name == name })
		o.streams = o.streams[i : i+1]
	})
}

// afterStall narrows a figure to a time that counts from the end of the stall.
func (f figure) afterStall(from, until time.Duration) figure {
	return f.narrowed(fmt.Sprintf("%s %v-%v after", f.name, from, until), func(o *outcome) {
		o.from, o.until = o.stallEnd+from, o.stallEnd+until
	})
}

func (f figure) narrowed(name string, narrow func(*outcome)) figure {
	value := f.value
	f.name = name
	f.value = func(o outcome) float64 {
		narrow(&o)
		return value(o)
	}
	return f
}

func (f figure) atLeast(least float64) figure {
	f.least = least
	return f
}

func (f figure) atMost(most float64) figure {
	f.most = most
	return f
}

// read returns the figure as text, beside its target, and whether it meets that.
func (f figure) read(o outcome) (text string, met bool) {
	value := f.value(o)
	var bounds []string
	if !math.IsInf(f.least, 0) {
		bounds = append(bounds, fmt.Sprint(">= ", f.least))
	}
	if !math.IsInf(f.most, 0) {
		bounds = append(bounds, fmt.Sprint("<= ", f.most))
	}
	text = f.name + " " + fmt.Sprintf(f.format, value)
	if len(bounds) == 0 {
		return text, true
	}
	return text + " (" + strings.Join(bounds, ", ") + ")", value >= f.least && value <= f.most
}
