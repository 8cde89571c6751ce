package limit

// SettleOne is [Call.Settle] for one charge, even that of a PerCall rule.
func (c *Call) SettleOne(ch *Charge, actual int64) {
	if ch.Held {
		c.correct(ch, c.Host.Clock.Now(), actual-ch.Cost)
	}
}
