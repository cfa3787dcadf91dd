// Package stored holds the immutable bytes that checkpoints are made of:
// tables, operator state, in-flight records and staged output.
//
// An [Object] names such bytes. A [Dir] keeps one attempt's objects on local
// disk, counts references to them, and fetches the ones that a restore named
// from the checkpoint location. Everything is safe for concurrent use.
package stored

import (
	"errors"
	"fmt"
	"hash/crc32"
)

// inlineLimit is the size up to which an object rides in the metadata, where
// it costs no request and no sync of its own.
const inlineLimit = 16 << 10

// ErrCorrupt means that stored bytes are missing or not what was written.
var ErrCorrupt = errors.New("checkpoint is damaged")

// An Object is a sequence of bytes that never changes.
type Object struct {
	Name   string `json:"name,omitempty"` // empty when the bytes are inline
	Size   int64  `json:"size"`
	CRC    uint32 `json:"crc,omitempty"`
	Inline []byte `json:"inline,omitempty"`
}

// IsInline reports whether the object carries its own bytes.
func (o Object) IsInline() bool { return o.Name == "" }

// Checksum extends crc with p, by CRC-32C.
func Checksum(crc uint32, p []byte) uint32 {
	return crc32.Update(crc, crc32.MakeTable(crc32.Castagnoli), p)
}

// A Checksummer is a writer that keeps the [Checksum] of what it is given.
type Checksummer struct{ CRC uint32 }

func (c *Checksummer) Write(p []byte) (int, error) {
	c.CRC = Checksum(c.CRC, p)
	return len(p), nil
}

// Damaged returns an error that wraps [ErrCorrupt] and names the object.
func Damaged(object, problem string) error {
	return fmt.Errorf("%w: object %s %s (put back a good copy, or start from a snapshot)", ErrCorrupt, object, problem)
}
