package main

import (
	"bufio"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	curveLoads = []float64{0.5, 0.9, 1.3, 3}
	panels     = []struct {
		name, title string
		workload
	}{{"cpu", "2 ms of CPU", cpu2ms}, {"pool", "A pool of 10 × 10 ms", pool}}
	plotted = append([]string{weirGuard}, everyPeer...)
	// curveLine finds the row, the guard and the goodput in a line of the table.
	curveLine = regexp.MustCompile(`^(\S+) +(\S+) .* goodput ([\d.]+)`)
	// styles follow plotted. Dashes keep lines apart where they coincide.
	styles = []string{
		`stroke="#0b62d6" stroke-width="3.5"`,
		`stroke="#555" stroke-width="2" stroke-dasharray="2 4"`,
		`stroke="#d55e00" stroke-width="2" stroke-dasharray="9 5"`,
		`stroke="#00875f" stroke-width="2" stroke-dasharray="12 3 2 3"`,
		`stroke="#b0499a" stroke-width="2" stroke-dasharray="5 5"`,
	}
)

// plot draws goodput against offered load from the table that -curve prints.
func plot(out io.Writer, table io.Reader) error {
	goodputs := map[[2]string]float64{}
	lines := bufio.NewScanner(table)
	for lines.Scan() {
		match := curveLine.FindStringSubmatch(lines.Text())
		if match == nil {
			continue
		}
		goodput, err := strconv.ParseFloat(match[3], 64)
		if err != nil {
			return err
		}
		goodputs[[2]string{match[1], match[2]}] = goodput
	}
	if err := lines.Err(); err != nil {
		return err
	}

	var svg strings.Builder
	add := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	add(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 780 340" font-family="sans-serif" font-size="13" fill="#222" text-anchor="middle">`)
	add(`<title>Goodput against offered load</title><rect width="780" height="340" fill="#fff"/>`)
	add(`<text transform="translate(18 150) rotate(-90)">Goodput / capacity</text>`)
	y := func(goodput float64) float64 { return 250 - 200*goodput }
	for i, panel := range panels {
		x := func(load float64) float64 { return 65 + 370*float64(i) + 320*load/slices.Max(curveLoads) }
		add(`<text x="%.0f" y="24" font-weight="bold">%s</text>`, x(1.5), panel.title)
		add(`<text x="%.0f" y="290">Offered load / capacity</text>`, x(1.5))
		for _, tick := range []float64{0, 0.5, 1} {
			add(`<path d="M%.0f %.0fh320" stroke="#ddd"/><text x="%.0f" y="%.0f">%v</text>`, x(0), y(tick), x(0)-18, y(tick)+4, tick)
		}
		for _, tick := range []float64{0, 1, 2, 3} {
			add(`<text x="%.0f" y="270">%v×</text>`, x(tick), tick)
		}
		for g, guard := range plotted {
			var points []string
			for _, load := range curveLoads {
				goodput, ok := goodputs[[2]string{curveName(panel.name, load), guard}]
				if !ok {
					return fmt.Errorf("the table lacks %s for %s", curveName(panel.name, load), guard)
				}
				points = append(points, fmt.Sprintf("%.1f,%.1f", x(load), y(goodput)))
			}
			add(`<polyline points="%s" fill="none" %s/>`, strings.Join(points, " "), styles[g])
		}
	}
	for g, guard := range plotted {
		add(`<path d="M%d 320h36" %s/><text x="%d" y="324" text-anchor="start">%s</text>`, 90+130*g, styles[g], 132+130*g, guard)
	}
	add(`</svg>`)
	_, err := io.WriteString(out, svg.String())
	return err
}
