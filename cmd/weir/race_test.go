//go:build race && unix

package main

// Under the race detector Pebble checks its invariants too, and a job that
// spills all the time takes minutes.
const tightMemory = "24"
