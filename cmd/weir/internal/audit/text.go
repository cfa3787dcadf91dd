package audit

import (
	"math/rand/v2"
	"strings"
)

const wordsPerLine = 8

// Text makes up lines whose words are a few common and many rare ones, as in
// prose, so that a count's state both changes and grows.
func Text(seed uint64, lines int) string {
	const consonants, vowels = "bdfgklmnprstvz", "aeiou"
	ranks := rand.NewZipf(rand.New(rand.NewPCG(seed, 0)), 1.05, 10, 1<<24)
	var text strings.Builder
	for i := range lines * wordsPerLine {
		for rank := int(ranks.Uint64()) + 1; rank > 0; rank /= len(consonants) * len(vowels) {
			text.WriteByte(consonants[rank%len(consonants)])
			text.WriteByte(vowels[rank/len(consonants)%len(vowels)])
		}
		if (i+1)%wordsPerLine == 0 {
			text.WriteByte('\n')
		} else {
			text.WriteByte(' ')
		}
	}
	return text.String()
}
