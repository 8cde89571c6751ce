package meter

import "maps"

// Backlog holds refunds that a later reservation stood on, and pays them if
// that one is given back too. Without it, a queue whose callers all give up in
// order of arrival would stay charged for all but the last.
//
// It holds about two entries at most for each cancelled call whose turn has not
// passed. The zero value is ready. It is not safe for concurrent use.
type Backlog struct {
	held    map[place]Grant
	pruneAt int
}

type place struct {
	key  uint64
	mark int64
}

// Refund refunds g to s, now or later. The key tells apart the states that
// share the backlog.
func (b *Backlog) Refund(key uint64, s Account, m *Meter, now int64, g Grant) {
	for s.Refund(m, now, g) {
		if len(b.held) == 0 {
			return
		}
		before := place{key, g.mark - g.span}
		next, ok := b.held[before]
		if !ok {
			return
		}
		delete(b.held, before)
		g = next
	}
	if len(b.held) >= b.pruneAt {
		maps.DeleteFunc(b.held, func(_ place, old Grant) bool { return old.mark <= old.by.minted(now) })
		b.pruneAt = 2*len(b.held) + 16
	}
	if b.held == nil {
		b.held = make(map[place]Grant)
	}
	b.held[place{key, g.mark}] = g
}
