package bucket

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"regexp"
)

var (
	// ErrExists means that another write created the key first.
	ErrExists = errors.New("object already exists")
	// ErrNotFound means that the store answered and has no such key. A missing
	// cloud bucket, a refusal or an unknown host is a different error.
	ErrNotFound = errors.New("object not found")
	// ErrNoBucket means that the cloud answered and has no such bucket.
	ErrNoBucket = errors.New("no such bucket")
	// ErrDenied means that the store refused the credentials or the request. It
	// is the error that a folder's file system gives.
	ErrDenied = fs.ErrPermission
)

// listFailure explains the error of a listing, which can miss only its bucket.
func (b *Bucket) listFailure(err error) error {
	if b.status(err) == http.StatusNotFound {
		return fmt.Errorf("%w (create it, or correct the location): %w", ErrNoBucket, err)
	}
	return err
}

// gocloudPreamble repeats the key and gives a code that may be wrong.
var gocloudPreamble = regexp.MustCompile(`blob (\(key "(\\.|[^"\\])*"\) )?\(code=\w+\): `)

// describe names the operation that failed, without credentials.
func (b *Bucket) describe(op, key string, err error) error {
	if err == nil {
		return nil
	}
	if status := b.status(err); status == http.StatusUnauthorized || status == http.StatusForbidden {
		err = fmt.Errorf("%w (use credentials that may list, read, write and delete there): %w", ErrDenied, err)
	}
	text := gocloudPreamble.ReplaceAllString(err.Error(), "")
	if request, ok := errors.AsType[*url.Error](err); ok {
		text = redactIn(text, request.URL) // It may carry a signature.
	}
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF // A dropped connection must not pass for the end of an object.
	}
	return fmt.Errorf("%s %q in %s: %w", op, key, b.name, reworded{err, text})
}

// reworded is an error with another message.
type reworded struct {
	cause error
	text  string
}

func (e reworded) Error() string { return e.text }
func (e reworded) Unwrap() error { return e.cause }
