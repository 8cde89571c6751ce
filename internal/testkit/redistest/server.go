package redistest

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
)

// Server is a [Process] that fails its test on an error, and ends with it.
type Server struct {
	*Process
	tb testing.TB
}

// Need skips the test when redis-server is missing, or fails it when
// WEIR_NO_SKIP is set.
func Need(tb testing.TB) {
	tb.Helper()
	if _, err := exec.LookPath("redis-server"); err != nil {
		const message = "redis-server is not on PATH: `make test` installs it"
		if os.Getenv("WEIR_NO_SKIP") != "" {
			tb.Fatal(message)
		}
		tb.Skip(message)
	}
}

// Start calls [Need] and starts a server, with more arguments if given.
func Start(tb testing.TB, args ...string) *Server {
	tb.Helper()
	Need(tb)
	p, err := Launch(tb.TempDir(), args...)
	require.NoError(tb, err)
	tb.Cleanup(p.Kill)
	return &Server{p, tb}
}

// Client returns a new client with default options, which closes with the test.
func (s *Server) Client() *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: s.Addr})
	s.tb.Cleanup(func() { client.Close() })
	return client
}

// Restart kills the server if it runs, and starts it as [Process.Start] does.
func (s *Server) Restart() {
	s.Kill()
	require.NoError(s.tb, s.Start())
}

// Freeze stops the server with its connections open.
func (s *Server) Freeze() { require.NoError(s.tb, s.Process.Freeze()) }

// Thaw lets a frozen server go on.
func (s *Server) Thaw() { require.NoError(s.tb, s.Process.Thaw()) }

// Await waits until the reply to a command holds some text.
func (s *Server) Await(text string, command ...any) {
	s.tb.Helper()
	client := s.Client()
	require.Eventually(s.tb, func() bool {
		return strings.Contains(client.Do(s.tb.Context(), command...).String(), text)
	}, startTimeout, pollEvery, "%v never gave %q", command, text)
}

// StartCluster starts a Redis Cluster of masters, with the slots split evenly
// among them in order.
func StartCluster(tb testing.TB, masters int) ([]*Server, *redis.ClusterClient) {
	tb.Helper()
	const slots = 16384
	var (
		servers []*Server
		addrs   []string
	)
	for i := range masters {
		s := Start(tb, "--cluster-enabled", "yes")
		client := s.Client()
		require.NoError(tb, client.Do(tb.Context(), "cluster", "set-config-epoch", i+1).Err())
		require.NoError(tb, client.ClusterAddSlotsRange(tb.Context(), i*slots/masters, (i+1)*slots/masters-1).Err())
		for _, addr := range addrs {
			require.NoError(tb, client.Do(tb.Context(), "cluster", "meet", "127.0.0.1", port(addr)).Err())
		}
		servers, addrs = append(servers, s), append(addrs, s.Addr)
	}
	for _, s := range servers {
		s.Await("cluster_state:ok", "cluster", "info")
	}
	client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: addrs})
	tb.Cleanup(func() { client.Close() })
	return servers, client
}

// MasterName is what a [Group]'s Sentinel calls its master.
const MasterName = "weir"

// Group is a master, its replica and a Sentinel, which promotes the replica half a
// second after the master dies. Make one with [StartGroup].
type Group struct{ Master, Replica, Sentinel *Server }

// StartGroup returns once the Sentinel knows the replica.
func StartGroup(tb testing.TB) Group {
	tb.Helper()
	master := Start(tb, "--repl-diskless-sync-delay", "0")
	replica := Start(tb, "--replicaof", "127.0.0.1", port(master.Addr))
	replica.Await("master_link_status:up", "info", "replication")
	sentinel := Start(tb, "--sentinel")
	admin := redis.NewSentinelClient(&redis.Options{Addr: sentinel.Addr})
	defer admin.Close()
	require.NoError(tb, admin.Monitor(tb.Context(), MasterName, "127.0.0.1", port(master.Addr), "1").Err())
	require.NoError(tb, admin.Set(tb.Context(), MasterName, "down-after-milliseconds", "500").Err())
	require.NoError(tb, admin.Set(tb.Context(), MasterName, "failover-timeout", "2000").Err())
	sentinel.Await("master-link-status:ok", "sentinel", "replicas", MasterName)
	return Group{master, replica, sentinel}
}

// StartFailover starts a [Group], and a client that follows its master.
func StartFailover(tb testing.TB) (master, replica *Server, client *redis.Client) {
	tb.Helper()
	g := StartGroup(tb)
	client = redis.NewFailoverClient(&redis.FailoverOptions{MasterName: MasterName, SentinelAddrs: []string{g.Sentinel.Addr}})
	tb.Cleanup(func() { client.Close() })
	return g.Master, g.Replica, client
}
