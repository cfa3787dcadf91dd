// Package operators transforms streams. It is written on the exported API of
// package runtime alone, so anything here could be written by a job's author.
//
// Every operator takes a name, which identifies its state from one version of
// the job to the next. A function given to one is called from several
// goroutines, one for each subtask; an error or a panic in it fails the attempt.
//
// To join streams of one type, spread them evenly or set a step's parallelism,
// use the methods of [runtime.Stream].
package operators
