package buffer

import (
	"math/bits"
	"unsafe"
)

const (
	chunkSize  = 64 << 10
	unit       = 8 // entries start on multiples of it
	offsetBits = 13
	maxChunks  = 1 << (32 - offsetBits)
	// An entry over maxShared has a chunk to itself, on the Go heap.
	maxShared  = chunkSize / 4
	headerSize = int(unsafe.Sizeof(entry{}))
)

// An address is a chunk's number and an offset in it. Zero is no entry.
type address uint32

func addressOf(chunk uint32, offset int) address {
	return address(chunk<<offsetBits | uint32(offset/unit))
}

func (a address) chunk() uint32 { return uint32(a >> offsetBits) }
func (a address) offset() int   { return int(a&(1<<offsetBits-1)) * unit }

// An entry heads a key and its value in a chunk.
type entry struct {
	hash     uint32 // in a free list, the next address
	keyLen   uint32
	valueLen uint32
	units    uint16 // room taken; 0 if the chunk is its own
	flags    uint8  // fixed once frozen, because the writer reads them
	stale    bool   // the index no longer points here
}

const (
	dirty   = 1 << iota // the tables do not know this value yet
	absent              // the key has no value
	shadows             // an older layer may have a value for the key
)

func (e *entry) bytes(from, n int) []byte {
	if n == 0 {
		return nil // or the pointer could lie past the chunk
	}
	return unsafe.Slice((*byte)(unsafe.Add(unsafe.Pointer(e), from)), n)
}

func (e *entry) key() []byte   { return e.bytes(headerSize, int(e.keyLen)) }
func (e *entry) value() []byte { return e.bytes(headerSize+int(e.keyLen), int(e.valueLen)) }

// roomFor rounds a size up to one of a few classes, so that freed room is reused.
func roomFor(size int) int {
	step := max(unit, 1<<bits.Len(uint(size))>>5)
	return (size + step - 1) &^ (step - 1)
}

// A chunk is a run of entries. Those of the current epoch change in place; the
// rest are frozen, and can be evicted once their epoch is flushed.
type chunk struct {
	base       unsafe.Pointer
	epoch      uint64
	size, used int
	live       int    // bytes of entries that have a value and are not stale
	prev, next uint32 // by age; chunk 0 closes the ring
}

func (c *chunk) shared() bool      { return c.size == chunkSize }
func (c *chunk) at(off int) *entry { return (*entry)(unsafe.Add(c.base, off)) }
func (c *chunk) memory() []byte    { return unsafe.Slice((*byte)(c.base), c.size) }

// room returns the bytes that e, which lies in c, takes.
func (c *chunk) room(e *entry) int {
	if e.units == 0 {
		return c.size
	}
	return int(e.units) * unit
}
