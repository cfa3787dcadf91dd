package statebackend

// KeyGroups is the number of groups that keys hash into, and so the greatest
// parallelism of a keyed step. Stored state depends on it, so it never changes.
const KeyGroups = 256

// GroupOf returns the key group of a key with this [codec.Hash].
func GroupOf(hash uint64) int { return int(hash >> 56) }

// OwnerOf returns which of a step's subtasks owns a key group. Each owns one range.
func OwnerOf(group, parallelism int) int { return int(uint(group*parallelism) / KeyGroups) }

// GroupsOf returns the range of key groups that a subtask owns, end excluded.
func GroupsOf(subtask, parallelism int) (first, end int) {
	start := func(i int) int { return (i*KeyGroups + parallelism - 1) / parallelism }
	return start(subtask), start(subtask + 1)
}
