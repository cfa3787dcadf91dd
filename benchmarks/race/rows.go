package main

import (
	"fmt"
	"math"
	"strconv"
)

// An answer is what a run must compute, whichever the engine.
type answer struct {
	Rows   int64  `json:"rows"`
	Digest string `json:"digest"`
}

func (a answer) String() string { return fmt.Sprintf("%d rows with digest %s", a.Rows, a.Digest) }

// A row is one line of the race.
type row struct {
	name, workload string
	events, keys   int64
	known          answer // at full size and seed 1
	exceedsMemory  bool   // so Flink's heap backend stays out
}

const million = 1_000_000

var largeAccounts = row{"accounts-20m", "accounts", 20 * million, 20 * million, answer{20000000, "49750d928bfef003"}, true}

var rows = []row{
	{"q1", "q1", 200 * million, 0, answer{184000000, "db177b477ad6a2f6"}, false},
	{"q3", "q3", 100 * million, 0, answer{601375, "1ad4cc0c9692b1ae"}, false},
	{"q5", "q5", 10 * million, 0, answer{55, "bf6ad5ae00da175b"}, false},
	{"q7", "q7", 10 * million, 0, answer{11, "ebd5d82ab6fbf4b7"}, false},
	{"q8", "q8", 50 * million, 0, answer{519010, "94d1764ae13cf438"}, false},
	{"q9", "q9", 10 * million, 0, answer{586973, "3965b99a052771d6"}, false},
	{"q11", "q11", 10 * million, 0, answer{199924, "d43a3de2d79d0d5f"}, false},
	{"q18", "q18", 10 * million, 0, answer{2934094, "f313caa2fd42722a"}, false},
	{"q20", "q20", 10 * million, 0, answer{1843444, "20f5773fc1f04ce4"}, false},
	{"jsonl", "jsonl", 10 * million, 0, answer{9200000, "87abb78f6b02006e"}, false},
	{"accounts-500k", "accounts", 20 * million, 500_000, answer{20000000, "2ba8d2cbe3e498c8"}, false},
	largeAccounts,
}

func names(rows []row) []string {
	all := make([]string, len(rows))
	for i, r := range rows {
		all[i] = r.name
	}
	return all
}

// scaled rounds up to a multiple of 100, as a number of events must be.
func (r *race) scaled(n int64) int64 { return 100 * int64(math.Ceil(float64(n)*r.scale/100-1e-6)) }

// job returns the arguments that both engines take for a row.
func (r *race) job(row row) string {
	job := fmt.Sprintf("%s --events %d --seed %d", row.workload, r.scaled(row.events), r.seed)
	if row.keys > 0 {
		job += " --keys " + strconv.FormatInt(r.scaled(row.keys), 10)
	}
	return job
}
