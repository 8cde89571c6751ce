// Package redislog silences go-redis, for programs that report an outage
// themselves. Its logger is global, so no library code may call this.
package redislog

import (
	"context"

	"github.com/redis/go-redis/v9"
)

// Discard drops go-redis's messages, of which an outage causes one at every try.
func Discard() { redis.SetLogger(discard{}) }

type discard struct{}

func (discard) Printf(context.Context, string, ...any) {}
