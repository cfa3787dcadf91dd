//go:build !race && unix

package main

// tightMemory makes the job evict state.
const tightMemory = "4"
