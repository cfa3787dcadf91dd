package main

import (
	"strings"

	_ "github.com/weir-stream/weir/connectors/azure" // azblob://
	"github.com/weir-stream/weir/connectors/files"
	_ "github.com/weir-stream/weir/connectors/gcs" // gs://
	_ "github.com/weir-stream/weir/connectors/s3"  // s3://
	"github.com/weir-stream/weir/format"
	"github.com/weir-stream/weir/runtime"
)

// read opens --input.
func read[T any](job *runtime.Job, input string, f format.Format[T], timing ...runtime.Timing[T]) (runtime.Stream[T], error) {
	return runtime.Read(job, "input", files.Source(input, f), timing...), nil
}

// write opens --output. If that can hold checkpoints too, they default to there.
func write[T any](stream runtime.Stream[T], output string, f format.Format[T]) error {
	runtime.Write(stream, "output", files.Sink(output, f))
	stream.Job().Configure(runtime.CheckpointLocation(within(output, "_checkpoints")))
	return nil
}

// within returns the location of a folder inside a folder or a bucket's URL.
func within(location, name string) string {
	place, parameters := cutParameters(location)
	return strings.TrimSuffix(place, "/") + "/" + name + parameters
}

// cutParameters cuts a URL before its question mark. In a path, that is part of a name.
func cutParameters(location string) (place, parameters string) {
	if i := strings.IndexByte(location, '?'); i >= 0 && strings.Contains(location[:i], "://") {
		return location[:i], location[i:]
	}
	return location, ""
}
