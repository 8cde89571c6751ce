package main

import (
	"cmp"
	"errors"
	"flag"
	"net/url"
	"os"

	"github.com/redis/go-redis/v9"

	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/redisstore"
	"github.com/weir-go/weir/internal/redislog"
)

// redisFlags is how every command is told about Redis.
type redisFlags struct {
	url       string
	isCluster bool
	namespace string
}

func addRedisFlags(flags *flag.FlagSet) *redisFlags {
	f := new(redisFlags)
	flags.StringVar(&f.url, "redis", "", "`URL` of Redis, as redis://[user:password@]host:port/db or rediss://...\n"+
		"Set WEIR_REDIS_URL in its place to keep a password off the command line.")
	flags.BoolVar(&f.isCluster, "redis-cluster", false, "the URL is a node of a Redis Cluster; add others as ?addr=host:port")
	flags.StringVar(&f.namespace, "namespace", "weir", "`NAME` of the fleet within Redis")
	return f
}

// open returns a nil store when no Redis was given. It does not connect.
func (f *redisFlags) open() (store cluster.Store, release func(), err error) {
	client, err := f.client()
	if client == nil {
		return nil, func() {}, err
	}
	return redisstore.New(client, f.namespace), func() { _ = client.Close() }, nil
}

func (f *redisFlags) client() (redis.UniversalClient, error) {
	address := cmp.Or(f.url, os.Getenv("WEIR_REDIS_URL"))
	if address == "" {
		return nil, nil
	}
	redislog.Discard() // Weir reports an outage once, and go-redis at every try
	if f.isCluster {
		opts, err := redis.ParseClusterURL(address)
		if err != nil {
			return nil, badRedisURL(err)
		}
		opts.ContextTimeoutEnabled = true
		return redis.NewClusterClient(opts), nil
	}
	opts, err := redis.ParseURL(address)
	if err != nil {
		return nil, badRedisURL(err)
	}
	opts.ContextTimeoutEnabled = true
	return redis.NewClient(opts), nil
}

func badRedisURL(err error) error {
	// Such an error quotes the URL, which may hold a password.
	if _, ok := errors.AsType[*url.Error](err); ok {
		err = errors.New("not a URL")
	}
	return usagef("--redis: %v, want redis://[user:password@]host:port/db", err)
}
