package buffer

import "encoding/binary"

// A Key addresses one value. It is stored as
//
//	5 bytes  the top of Hash, whose first byte is the key group
//	2 bytes  State
//	1 byte   the length of the last part, 0 or 8
//	         Name
//	         Page, unless it is 0
//
// all big-endian. The format is frozen.
type Key struct {
	Hash  uint64
	Name  []byte
	State uint16
	Page  uint64
}

const (
	headSize = 8
	pageSize = 8
	// stateBits of an index hash are left to the state, so that a key's states
	// are neighbours in the index and one prefetch serves them all.
	stateBits = 3
)

func (k *Key) head() uint64 {
	head := k.Hash&^0xFFFFFF | uint64(k.State)<<8
	if k.Page != 0 {
		head |= pageSize
	}
	return head
}

func (k *Key) size() int {
	if k.Page != 0 {
		return headSize + len(k.Name) + pageSize
	}
	return headSize + len(k.Name)
}

// Append adds the stored form of k to dst.
func (k *Key) Append(dst []byte) []byte {
	dst = append(binary.BigEndian.AppendUint64(dst, k.head()), k.Name...)
	if k.Page != 0 {
		dst = binary.BigEndian.AppendUint64(dst, k.Page)
	}
	return dst
}

// ParseKey reverses [Key.Append], except for the low bits of Hash.
func ParseKey(stored []byte) (k Key, ok bool) {
	if len(stored) < headSize || len(stored) < headSize+int(stored[headSize-1]) {
		return k, false
	}
	head := binary.BigEndian.Uint64(stored)
	k = Key{Hash: head &^ 0xFFFFFF, State: uint16(head >> 8), Name: stored[headSize:]}
	if byte(head) == pageSize {
		end := len(k.Name) - pageSize
		k.Name, k.Page = k.Name[:end], binary.BigEndian.Uint64(k.Name[end:])
	}
	return k, true
}

func (k *Key) matches(stored []byte) bool {
	end := headSize + len(k.Name)
	return len(stored) == k.size() &&
		binary.BigEndian.Uint64(stored) == k.head() &&
		string(stored[headSize:end]) == string(k.Name) &&
		(k.Page == 0 || binary.BigEndian.Uint64(stored[end:]) == k.Page)
}

// indexHash uses only what is stored, so that it can be worked out from a table.
func (k *Key) indexHash() uint32 {
	return spread(k.Hash, k.Page+uint64(k.State>>stateBits)<<48) | uint32(k.State)&(1<<stateBits-1)
}

func spread(hash, salt uint64) uint32 {
	return uint32((hash>>24+salt*0xD6E8FEB86659FD93)*0x9E3779B97F4A7C15>>32) &^ (1<<stateBits - 1)
}
