package meter

import "maps"

// maxHistories bounds those of one backlog, at about 300 bytes each.
const maxHistories = 1024

// history is what has happened to a key that its older grants do not know.
type history struct {
	reset   Moment
	refunds Checkpoints // in the order of time
	until   int64       // when no grant that it concerns has anything left
}

// histories is bounded: when it is full it forgets some at random, whose old
// grants may then get back what had refilled. A nil one is empty.
type histories struct {
	byKey   map[uint64]*history
	pruneAt int
}

func (hs *histories) of(key uint64) *history {
	if hs == nil {
		return nil
	}
	return hs.byKey[key]
}

func (hs *histories) note(key uint64, now, until int64) *history {
	h := hs.byKey[key]
	if h == nil {
		if len(hs.byKey) >= hs.pruneAt {
			maps.DeleteFunc(hs.byKey, func(_ uint64, old *history) bool {
				return old.until <= now || len(hs.byKey) > maxHistories*3/4
			})
			hs.pruneAt = min(2*len(hs.byKey)+16, maxHistories)
		}
		h = new(history)
		hs.byKey[key] = h
	}
	h.until = max(h.until, until)
	return h
}
