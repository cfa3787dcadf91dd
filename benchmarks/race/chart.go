package main

import (
	"fmt"
	"strings"
)

// The chart's measures, in pixels.
const (
	chartWidth = 760
	margin     = 16
	chartTop   = 72
	barsLeft   = 124
	longestBar = 450
	barPitch   = 14
	groupPitch = 3*barPitch + 10
)

var engineColor = map[string]string{weir: "#0b6bcb", rocksDB: "#d9822b", heap: "#8a8f98"}

// chart draws a group of bars for each row. Each has its own scale, since
// workloads differ in speed far more than engines do.
func chart(standings []standing) string {
	const title = "Thousands of events per second, each workload to its own scale"
	var svg strings.Builder
	text := func(x float64, y int, attributes, s string) {
		fmt.Fprintf(&svg, `<text x="%.0f" y="%d"%s>%s</text>`+"\n", x, y, attributes, s)
	}
	bar := func(x float64, y int, length float64, engine, label string) {
		fmt.Fprintf(&svg, `<rect x="%.0f" y="%d" width="%.1f" height="%d" fill="%s"/>`+"\n", x, y, length, barPitch-2, engineColor[engine])
		text(x+length+6, y+barPitch-4, "", label)
	}
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img" font-family="sans-serif" font-size="12" fill="#1f2328">
<title>%[3]s</title>
<rect width="%[1]d" height="%[2]d" fill="#fff"/>
`, chartWidth, chartTop+len(standings)*groupPitch+margin/2, title)
	text(margin, 26, ` font-size="15" font-weight="bold"`, title)
	for i, engine := range engines {
		bar(float64(barsLeft+i*140), 42, barPitch-2, engine, engineTitle[engine])
	}
	for i, s := range standings {
		top := chartTop + i*groupPitch
		text(barsLeft-10, top+2*barPitch-4, ` text-anchor="end" font-weight="bold"`, s.name)
		for j, engine := range engines {
			if len(s.speeds[engine]) == 0 {
				continue
			}
			label := number(s.fastest(engine) / 1000)
			if engine != weir && len(s.speeds[weir]) > 0 {
				label += fmt.Sprintf(" (Weir: %s)", times(s.lead(engine)))
			}
			bar(barsLeft, top+j*barPitch, longestBar*s.fastest(engine)/s.fastest(engines...), engine, label)
		}
	}
	return svg.String() + "</svg>\n"
}
