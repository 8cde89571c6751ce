package main

import (
	"cmp"
	"errors"
	"flag"
	"net"
	"net/url"
	"os"

	"github.com/redis/go-redis/v9"

	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/redisstore"
	"github.com/weir-go/weir/internal/redislog"
)

const defaultSentinelPort = "26379"

// redisFlags is how every command is told about Redis.
type redisFlags struct {
	url       string
	isCluster bool
	master    string
	namespace string
	tls       redisTLSFlags
	// sentinelUser, if it is set, replaces the one in Weir's own variables.
	sentinelUser *url.Userinfo
}

func addRedisFlags(flags *flag.FlagSet) *redisFlags {
	f := new(redisFlags)
	flags.StringVar(&f.url, "redis", "", "`URL` of Redis, as redis://[user:password@]host:port/db, or rediss://... for TLS\n"+
		"Set WEIR_REDIS_URL in its place to keep a password off the command line.")
	flags.BoolVar(&f.isCluster, "redis-cluster", false, "the URL is a node of a Redis Cluster; add others as ?addr=host:port")
	flags.StringVar(&f.master, "redis-sentinel", "", "the URL is a Redis Sentinel that watches the master with this `NAME`; add others as ?addr=host:port\n"+
		"The URL's password is the master's. Set WEIR_REDIS_SENTINEL_PASSWORD, and _USERNAME, for the Sentinels'.")
	flags.StringVar(&f.tls.authorityFile, "redis-ca", "", "trust the PEM certificates in this `FILE` for Redis, in place of the system's")
	flags.StringVar(&f.tls.certFile, "redis-cert", "", "show Redis the PEM client certificate in this `FILE`")
	flags.StringVar(&f.tls.keyFile, "redis-key", "", "`FILE` with the client certificate's PEM key")
	flags.StringVar(&f.namespace, "namespace", "weir", "`NAME` of the fleet within Redis")
	return f
}

// open returns a nil store when no Redis was given. It does not connect.
func (f *redisFlags) open() (store cluster.Store, release func(), err error) {
	address := cmp.Or(f.url, os.Getenv("WEIR_REDIS_URL"))
	if address == "" && (f.isCluster || f.master != "" || f.tls.given()) {
		return nil, nil, usagef("a flag describes Redis, but there is none: want --redis or WEIR_REDIS_URL")
	}
	if address == "" {
		return nil, func() {}, nil
	}
	client, err := f.client(address)
	if err != nil {
		return nil, nil, err
	}
	redislog.Discard()
	return redisstore.New(client, f.namespace), func() { _ = client.Close() }, nil
}

func (f *redisFlags) client(address string) (redis.UniversalClient, error) {
	switch {
	case f.isCluster && f.master != "":
		return nil, usagef("--redis-cluster and --redis-sentinel are both given, want one at most")
	case f.isCluster:
		return f.clusterClient(address)
	case f.master != "":
		return f.sentinelClient(address)
	}
	opts, err := redis.ParseURL(address)
	if err != nil {
		return nil, badRedisURL(err)
	}
	opts.Dialer, err = f.tls.dialer(opts.TLSConfig)
	if err != nil {
		return nil, err
	}
	opts.ContextTimeoutEnabled = true
	return redis.NewClient(opts), nil
}

func (f *redisFlags) clusterClient(address string) (redis.UniversalClient, error) {
	opts, err := redis.ParseClusterURL(address)
	if err != nil {
		return nil, badRedisURL(err)
	}
	opts.Dialer, err = f.tls.dialer(opts.TLSConfig)
	if err != nil {
		return nil, err
	}
	opts.ContextTimeoutEnabled = true
	return redis.NewClusterClient(opts), nil
}

// sentinelClient reads the URL itself, as go-redis 9.7 has no parser for one.
func (f *redisFlags) sentinelClient(address string) (redis.UniversalClient, error) {
	u, err := url.Parse(address)
	if err != nil {
		return nil, badRedisURL(err)
	}
	query := u.Query()
	sentinels := append([]string{net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), defaultSentinelPort))}, query["addr"]...)
	query.Del("addr")
	if len(query) > 0 || u.Hostname() == "" {
		return nil, usagef("--redis: want a Sentinel's host, and no option but addr, as in redis://host:26379?addr=other:26379")
	}
	for _, sentinel := range sentinels {
		if _, _, err := net.SplitHostPort(sentinel); err != nil {
			return nil, usagef("--redis: addr is %q, want host:port", sentinel)
		}
	}
	u.RawQuery = ""
	master, err := redis.ParseURL(u.String())
	if err != nil {
		return nil, badRedisURL(err)
	}
	dial, err := f.tls.dialer(master.TLSConfig)
	if err != nil {
		return nil, err
	}
	user := cmp.Or(f.sentinelUser, url.UserPassword(os.Getenv("WEIR_REDIS_SENTINEL_USERNAME"), os.Getenv("WEIR_REDIS_SENTINEL_PASSWORD")))
	password, _ := user.Password()
	return redis.NewFailoverClient(&redis.FailoverOptions{
		MasterName: f.master, SentinelAddrs: sentinels,
		SentinelUsername: user.Username(), SentinelPassword: password,
		Username: master.Username, Password: master.Password, DB: master.DB,
		Dialer: dial, ContextTimeoutEnabled: true,
	}), nil
}

func badRedisURL(err error) error {
	// Such an error quotes the URL, which may hold a password.
	if _, ok := errors.AsType[*url.Error](err); ok {
		err = errors.New("not a URL")
	}
	return usagef("--redis: %v, want redis://[user:password@]host:port/db", err)
}
