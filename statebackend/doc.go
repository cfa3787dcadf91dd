// Package statebackend keeps what a job remembers about each key.
//
// Declare a state once, with [Value], [List], [Map] or [Reducing], and hand the
// declaration to the keyed step that uses it. Its methods then act on the key
// of the record being processed. State is stored as bytes, so a value that was
// read or written shares no memory with it. It may be far larger than memory,
// and is part of every checkpoint.
//
// The methods return no errors. A failure to read or decode unwinds the
// callback and fails the attempt; it never looks like an absent value.
//
// Declarations are immutable and may be shared among jobs. [Store], [Layout]
// and [Memory] are for the runtime; jobs never name them.
package statebackend
