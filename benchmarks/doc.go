// Package benchmarks holds the workloads on which Weir races Apache Flink.
//
// Each is an ordinary job on the public API, over generated events, and ends in
// a count and a digest of its rows. The same jobs for Flink are in the folder
// flink, and must print the same two numbers. The command in the folder race
// runs both engines in turn.
package benchmarks
