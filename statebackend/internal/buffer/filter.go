package buffer

import "unsafe"

// A filter is a Bloom filter of index hashes that touches one word for each.
type filter struct {
	memory []byte
	words  []uint64
}

func newFilter(size int) (filter, error) {
	memory, err := allocate(size)
	if err != nil {
		return filter{}, err
	}
	return filter{memory, unsafe.Slice((*uint64)(unsafe.Pointer(&memory[0])), size/8)}, nil
}

func (f *filter) probe(hash uint32) (word *uint64, mask uint64) {
	h := uint64(hash) * 0x9E3779B97F4A7C15
	return &f.words[uint64(hash)*uint64(len(f.words))>>32],
		1<<(h>>58) | 1<<(h>>52&63) | 1<<(h>>46&63) | 1<<(h>>40&63)
}

func (f *filter) add(hash uint32) {
	word, mask := f.probe(hash)
	*word |= mask
}

func (f *filter) mayHave(hash uint32) bool {
	if f.words == nil {
		return false
	}
	word, mask := f.probe(hash)
	return *word&mask == mask
}
