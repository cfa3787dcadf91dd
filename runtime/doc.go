// Package runtime runs a graph of steps over streams of records, inside the
// calling program, and publishes every result exactly once through any crash.
//
// Make a [Job], [Read] sources into it, transform the streams with package
// operators, [Write] them to sinks, and call [Job.Run]. A step's name is the
// identity of its state. Mistakes in the graph are reported by Run, before
// anything starts.
//
// Each step runs as parallel subtasks. Steps with no shuffle between them are
// chained onto one goroutine, which also runs their timers and checkpoints, so
// a subtask's own variables need no locks. A function given to a step is shared
// by its subtasks, and so is called from several goroutines.
//
// Emitting a value gives it away: do not change what it points to afterwards.
//
// To write a connector, fill in a [Source] or a [Sink]. To write an operator,
// start from [NewStep].
package runtime
