package main

import (
	"math"
	"slices"
)

// A series is several measurements of one thing. All that is derived from an
// empty one is NaN, which a report prints as a dash.
type series []float64

func (s series) median() float64 {
	if len(s) == 0 {
		return math.NaN()
	}
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

func (s series) greatest() float64 {
	if len(s) == 0 {
		return math.NaN()
	}
	return slices.Max(s)
}

// spread is half of the range, as a share of the median.
func (s series) spread() float64 {
	if len(s) < 2 {
		return math.NaN()
	}
	return (slices.Max(s) - slices.Min(s)) / 2 / s.median()
}

func (s series) geometricMean() float64 {
	var logs float64
	for _, v := range s {
		logs += math.Log(v)
	}
	return math.Exp(logs / float64(len(s)))
}

// known leaves out what was not measured.
func (s series) known() series { return slices.DeleteFunc(slices.Clone(s), math.IsNaN) }
