package compat

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cluster/redisstore"
	"github.com/weir-go/weir/fleetrules"
	"github.com/weir-go/weir/internal/testkit/redistest"
)

// The keys were saved this long into a synctest bubble. Each limit had admitted a
// call at 10, 20 and 30 seconds.
const savedAfter = 40 * time.Second

// withStoredKeys runs a test at the instant when the keys were saved. Redis is
// denied TIME, so that scripts go by the bubble's clock, whatever today's date.
func withStoredKeys(t *testing.T, test func(t *testing.T, client *redis.Client, began time.Time)) {
	server := redistest.Start(t)
	admin := server.Client()
	require.NoError(t, admin.Do(t.Context(), "acl", "setuser", "default", "-time").Err())
	lines, err := os.ReadFile(stored + "redis.jsonl")
	require.NoError(t, err)
	for line := range strings.Lines(string(lines)) {
		var key struct {
			Command, Key string
			Args         [][]byte
		}
		require.NoError(t, json.Unmarshal([]byte(line), &key))
		command := []any{key.Command, key.Key}
		for _, arg := range key.Args {
			command = append(command, arg)
		}
		require.NoError(t, admin.Do(t.Context(), command...).Err())
	}
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		time.Sleep(savedAfter)
		client := redis.NewClient(&redis.Options{Addr: server.Addr, ReadTimeout: time.Minute})
		defer client.Close()
		test(t, client, began)
	})
}

func startToday(t *testing.T, client *redis.Client) *Instance {
	in, err := Start(t.Context(), client, "today", limitsFile)
	require.NoError(t, err)
	return in
}

// local serves an instance with no socket, as a bubble needs.
func local(in *Instance) peer {
	return func(r *http.Request) *http.Response {
		w := httptest.NewRecorder()
		in.ServeHTTP(w, r)
		return w.Result()
	}
}

func TestStoredUse(t *testing.T) {
	withStoredKeys(t, func(t *testing.T, client *redis.Client, _ time.Time) {
		in := startToday(t, client)
		defer in.Guard.Close()
		for _, resource := range append(exact(), leased()...) {
			assert.Equal(t, limit-3, local(in).admitted(t, call(resource), limit), resource)
		}
		assert.Equal(t, limit, local(in).admitted(t, call("exact-each/b"), limit), "another resource")
		assert.Equal(t, limit, local(in).admitted(t, get("/call?resource=keyed-log&user=bob"), limit), "another key")
	})
}

func TestStoredTimes(t *testing.T) {
	const period = 360 * day
	withStoredKeys(t, func(t *testing.T, client *redis.Client, began time.Time) {
		in := startToday(t, client)
		defer in.Guard.Close()
		names := map[string]string{}
		for _, r := range in.Guard.Snapshot().Rules {
			names[r.Resource] = r.Name
		}
		sinceEpoch := time.Duration(began.UnixNano())
		for resource, unusedAfter := range map[string]time.Duration{
			"exact-token": 10*time.Second + 3*period/limit,
			"keyed-leaky": 10*time.Second + 3*period/limit,
			"exact-fixed": period - sinceEpoch%period,
			"keyed-log":   30*time.Second + period,
		} {
			quota, err := in.Guard.Usage(t.Context(), names[resource], resource, weir.Param("user", "ann"))
			require.NoError(t, err)
			assert.Equal(t, 3, quota.Used, resource)
			assert.InDelta(t, unusedAfter-savedAfter, quota.Reset, float64(time.Millisecond), resource)
		}
	})
}

func TestStoredRosterAndReport(t *testing.T) {
	withStoredKeys(t, func(t *testing.T, client *redis.Client, began time.Time) {
		instances, err := redisstore.New(client, Namespace).Instances(t.Context())
		require.NoError(t, err)
		require.Len(t, instances, 1)
		assert.Equal(t, "released", instances[0].ID)
		assert.Equal(t, 1, instances[0].Weight)
		assert.WithinRange(t, instances[0].LastSeen, began.Add(savedAfter-4*time.Second), began.Add(savedAfter))

		in := startToday(t, client)
		defer in.Guard.Close()
		time.Sleep(1500 * time.Millisecond) // the dashboard reads each second
		page := local(in).overview(t, "exact-log")
		assert.Equal(t, "2", page.followed("released"))
		assert.Equal(t, []row{{Name: "exact-log", Passed: 3, InFlight: 3}}, page.Resources.Rows)
		for _, resource := range split() {
			assert.Equal(t, limit/2, local(in).admitted(t, call(resource), limit), resource)
		}
		assert.Equal(t, 2, in.Guard.Snapshot().Store.Instances)
	})
}

func TestStoredFleetRules(t *testing.T) {
	withStoredKeys(t, func(t *testing.T, client *redis.Client, began time.Time) {
		store := redisstore.New(client, Namespace)
		current, err := fleetrules.Read(t.Context(), store, fleetrules.Current)
		require.NoError(t, err)
		assert.Equal(t, everyField(t), spelledOut(current.Rules))
		assert.Equal(t, "every field", current.Note)
		assert.EqualValues(t, 2, current.Version.Number)
		assert.WithinDuration(t, began.Add(30*time.Second), current.Saved, 0)

		_, err = fleetrules.Rollback(t.Context(), store, current.Version, 1)
		require.NoError(t, err)
		first, err := weir.Collect(weir.Flow("first").TokenBucket(1, time.Second))
		require.NoError(t, err)
		current, err = fleetrules.Read(t.Context(), store, 3)
		require.NoError(t, err)
		assert.Equal(t, first, spelledOut(current.Rules))
	})
}
