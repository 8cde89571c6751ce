package fleet

// demand is a sliding-window counter of what was asked for in the last horizon:
// the current fixed window, and the part of the previous one that still overlaps.
type demand struct {
	since         int64
	now, previous struct{ calls, tokens float64 }
}

func (d *demand) add(now, horizon, cost int64) {
	if age := now - d.since; age >= 2*horizon {
		*d = demand{since: now}
	} else if age >= horizon {
		*d = demand{since: d.since + horizon, previous: d.now}
	}
	d.now.calls++
	d.now.tokens += float64(cost)
}

// addLike adds tokens, and as many calls as have lately asked for so many.
func (d *demand) addLike(tokens int64) {
	d.now.calls += float64(tokens) * (d.now.calls + d.previous.calls) / max(1, d.now.tokens+d.previous.tokens)
	d.now.tokens += float64(tokens)
}

func (d *demand) recent(now, horizon int64) (calls, tokens float64) {
	kept := 1 - min(1, max(0, float64(now-d.since)/float64(horizon)))
	return d.now.calls + kept*d.previous.calls, d.now.tokens + kept*d.previous.tokens
}
