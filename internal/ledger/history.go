package ledger

import "math/rand/v2"

const (
	// maxEpoch keeps an epoch exact as a double.
	maxEpoch = 1 << 52
	// Each Reset adds one to a key's epoch. The bits above these name its life.
	resetBits = 24
)

// NewEpoch returns the epoch of a new key.
func NewEpoch() int64 { return rand.Int64N(maxEpoch) >> resetBits << resetBits }

// Life returns the part of an epoch that a Reset leaves alone. It is never 0.
func Life(epoch int64) int64 { return epoch>>resetBits + 1 }
