package flow

import (
	"fmt"
	"time"

	"github.com/weir-go/weir/internal/field"
	"github.com/weir-go/weir/rule"
)

// MaxBan bounds the length of a ban.
const MaxBan = 366 * 24 * time.Hour

func (s Spec) checkBan(f *field.Faults) {
	if s.BanFor == 0 {
		return
	}
	f.Duration("ban_for", &s.BanFor, time.Millisecond, MaxBan)
	if s.Algorithm == Concurrency {
		f.Add("ban_for", "is set, want it only with a rate: a call that finds the slots full has used up nothing")
	}
	if s.Cluster == rule.Leased || s.Cluster == rule.Split {
		f.Add("cluster", fmt.Sprintf("is %s, want exact with ban_for: no other mode asks the store for each call", s.Cluster))
	}
}
