package checkpoint

import (
	"encoding/binary"
	"encoding/json"
	"fmt"

	"github.com/weir-stream/weir/internal/stored"
)

// Log entries and the head are compressed JSON in an envelope:
//
//	"WEIR"   4 bytes
//	checksum 4 bytes, CRC-32C of all that follows
//	version  4 bytes
//	length   4 bytes, of the Zstandard frame that follows
//
// all little-endian. The version covers everything at a location.
const (
	magic         = "WEIR"
	formatVersion = 1
	envelopeSize  = 16
)

func seal[T any](v *T) ([]byte, error) {
	text, err := json.Marshal(v)
	if err != nil {
		return nil, fmt.Errorf("encode checkpoint metadata: %w", err)
	}
	data := stored.Compress(make([]byte, envelopeSize), text)
	copy(data, magic)
	binary.LittleEndian.PutUint32(data[8:], formatVersion)
	binary.LittleEndian.PutUint32(data[12:], uint32(len(data)-envelopeSize))
	binary.LittleEndian.PutUint32(data[4:], stored.Checksum(0, data[8:]))
	return data, nil
}

func unseal[T any](address string, data []byte) (*T, error) {
	switch {
	case len(data) < envelopeSize || string(data[:4]) != magic:
		return nil, stored.Damaged(address, "does not start as Weir's metadata does")
	case int(binary.LittleEndian.Uint32(data[12:])) != len(data)-envelopeSize:
		return nil, stored.Damaged(address, "has the wrong length")
	case binary.LittleEndian.Uint32(data[4:]) != stored.Checksum(0, data[8:]):
		return nil, stored.Damaged(address, "fails its checksum")
	}
	if version := binary.LittleEndian.Uint32(data[8:]); version != formatVersion {
		return nil, fmt.Errorf("%w: %s has format version %d, and this build reads %d (upgrade Weir)", ErrIncompatible, address, version, formatVersion)
	}
	v := new(T)
	text, err := stored.Decompress(data[envelopeSize:])
	if err == nil {
		err = json.Unmarshal(text, v)
	}
	if err != nil {
		return nil, stored.Damaged(address, "cannot be decoded: "+err.Error())
	}
	return v, nil
}
