package redisstore_test

import (
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir/cluster/driver"
	"github.com/weir-go/weir/cluster/redisstore"
	"github.com/weir-go/weir/internal/testkit/redistest"
)

// Refusing to send a script again must not hide why it failed.
func TestErrorsNameTheirCause(t *testing.T) {
	t.Parallel()
	gone := redistest.Start(t)
	replica, locked := redistest.Start(t, "--replicaof", "127.0.0.1", "0"), redistest.Start(t)
	require.NoError(t, locked.Client().ConfigSet(t.Context(), "requirepass", "right").Err())
	gone.Kill()
	for cause, opts := range map[string]*redis.Options{
		"refused":   {Addr: gone.Addr},
		"READONLY":  {Addr: replica.Addr},
		"WRONGPASS": {Addr: locked.Addr, Password: "wrong"},
	} {
		client := redis.NewClient(opts)
		defer client.Close()
		_, err := redisstore.New(client, "test").Heartbeat(t.Context(), driver.Beat{ID: "a", Weight: 1, TTL: time.Minute})
		assert.ErrorContains(t, err, cause)
	}
}
