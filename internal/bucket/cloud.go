package bucket

import (
	"errors"

	"gocloud.dev/blob"
)

// A Cloud is what a connector knows about the SDK behind a gocloud driver.
type Cloud struct {
	// Status returns the HTTP status in an error, or 0. It is needed because
	// gocloud's codes confuse refusals with absence.
	Status func(error) int
	// Tune, if set, adjusts the client of a bucket that has just been opened.
	Tune func(*blob.Bucket)
}

// clouds is written only while packages are initialized.
var clouds = map[string]Cloud{}

// Register describes the cloud behind a scheme. A connector calls it from init.
func Register(scheme string, c Cloud) { clouds[scheme] = c }

// StatusOf makes a [Cloud.Status] for an SDK whose answers are errors of type E.
func StatusOf[E error](status func(E) int) func(error) int {
	return func(err error) int {
		if e, ok := errors.AsType[E](err); ok {
			return status(e)
		}
		return 0
	}
}

func (b *Bucket) status(err error) int {
	if b.cloud.Status == nil {
		return 0
	}
	return b.cloud.Status(err)
}
