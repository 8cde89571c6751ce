package main

// This wrote testdata/stored, but for the server's directory. It ran in a copy of
// the released commit, in the directory compat/released, with instance.go and
// testdata in compat. The server's directory is what `weir server` of that commit
// kept after two uploads of a rules file and a rollback.

import (
	"encoding/json"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir/compat"
	"github.com/weir-go/weir/internal/redistest"
	"github.com/weir-go/weir/rulefile"
)

const stored = "../testdata/stored/"

func TestRecordRulesFiles(t *testing.T) {
	rules, err := rulefile.Load(stored + "varied.yaml")
	require.NoError(t, err)
	text, err := rulefile.YAML(rules)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(stored+"rules.yaml", text, 0o644))
	text, err = rulefile.JSON(rules)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(stored+"rules.json", text, 0o644))
}

// Redis is denied TIME, so the keys have the bubble's clock, which starts in 2000.
func TestRecordRedis(t *testing.T) {
	server := redistest.Start(t)
	admin, ctx := server.Client(), t.Context()
	require.NoError(t, admin.Do(ctx, "acl", "setuser", "default", "-time").Err())
	everyField, err := os.ReadFile(stored + "varied.yaml")
	require.NoError(t, err)
	limits, err := rulefile.Load("../testdata/limits.yaml")
	require.NoError(t, err)
	var resources []string
	for _, r := range limits.Flow {
		resources = append(resources, r.Resource)
	}
	for _, r := range limits.Hotspot {
		resources = append(resources, r.Resource)
	}

	synctest.Test(t, func(t *testing.T) {
		client := redis.NewClient(&redis.Options{Addr: server.Addr})
		defer client.Close()
		in, err := compat.Start(t.Context(), client, "released", "../testdata/limits.yaml")
		require.NoError(t, err)
		defer in.Guard.Close()
		send := func(method, target, body string) {
			w := httptest.NewRecorder()
			in.ServeHTTP(w, httptest.NewRequest(method, target, strings.NewReader(body)))
			require.Equal(t, 200, w.Code, w.Body.String())
		}
		send("PUT", "/rules?note=first", "flow: [{resource: first, limit: 1, per: 1s}]")
		// Three calls to each, at 10, 20 and 30 seconds.
		for range 3 {
			time.Sleep(10 * time.Second)
			for _, resource := range resources {
				if !strings.Contains(resource, "/shop/") {
					send("GET", "/call?user=ann&plan=pro&resource="+strings.Replace(resource, "*", "a", 1), "")
				}
			}
		}
		send("PUT", "/rules?note=every+field", string(everyField))
		time.Sleep(10 * time.Second)
		synctest.Wait()

		var lines []byte
		keys := client.Keys(t.Context(), "*").Val()
		slices.Sort(keys)
		for _, key := range keys {
			command, words := "set", []string{client.Get(t.Context(), key).Val()}
			switch client.Type(t.Context(), key).Val() {
			case "list":
				command, words = "rpush", client.LRange(t.Context(), key, 0, -1).Val()
			case "hash":
				command, words = "hset", nil
				for field, value := range client.HGetAll(t.Context(), key).Val() {
					words = append(words, field, value)
				}
			case "zset":
				command, words = "zadd", nil
				for _, z := range client.ZRangeWithScores(t.Context(), key, 0, -1).Val() {
					score, _ := json.Marshal(z.Score)
					words = append(words, string(score), z.Member.(string))
				}
			}
			var args [][]byte
			for _, word := range words {
				args = append(args, []byte(word))
			}
			line, err := json.Marshal(map[string]any{"Command": command, "Key": key, "Args": args})
			require.NoError(t, err)
			lines = append(append(lines, line...), '\n')
		}
		require.NoError(t, os.WriteFile(stored+"redis.jsonl", lines, 0o644))
	})
}
