package main

import (
	"cmp"
	"net/url"
	"strings"
)

// configureRedis words the original's variables as flags, unless Redis was given Weir's way. A flag that is set stays.
func (e *environment) configureRedis(f *redisFlags) {
	if f.url != "" || e.get("WEIR_REDIS_URL") != "" || e.get("REDIS_URL") == "" {
		return
	}
	hosts := strings.Split(strings.ReplaceAll(e.get("REDIS_URL"), " ", ""), ",")
	kind := e.choice("REDIS_TYPE", "single", "cluster", "sentinel")
	f.isCluster = f.isCluster || kind == "cluster"
	if kind == "sentinel" {
		if len(hosts) < 2 {
			e.fault("REDIS_TYPE", "want a REDIS_URL with the master's name and then the Sentinels, such as mymaster,host:26379")
			return
		}
		f.master, hosts = cmp.Or(f.master, hosts[0]), hosts[1:]
		f.sentinelUser = credentialsOf(e.get("REDIS_SENTINEL_AUTH"))
	}
	single := !f.isCluster && f.master == ""
	if single && len(hosts) > 1 {
		e.fault("REDIS_TYPE", "want cluster or sentinel for a REDIS_URL with commas")
	}
	u := e.redisURL(hosts[0], single)
	if len(hosts) > 1 {
		u.RawQuery = url.Values{"addr": hosts[1:]}.Encode()
	}
	if user := credentialsOf(e.get("REDIS_AUTH")); user != nil {
		u.User = user
	}
	if e.flag("REDIS_TLS") {
		if u.Scheme == "unix" {
			e.fault("REDIS_TLS", "want REDIS_SOCKET_TYPE=tcp with it")
		}
		u.Scheme = "rediss"
		f.tls = redisTLSFlags{
			authorityFile: cmp.Or(f.tls.authorityFile, e.get("REDIS_TLS_CACERT")),
			certFile:      cmp.Or(f.tls.certFile, e.get("REDIS_TLS_CLIENT_CERT")),
			keyFile:       cmp.Or(f.tls.keyFile, e.get("REDIS_TLS_CLIENT_KEY")),
			skipVerify:    e.flag("REDIS_TLS_SKIP_HOSTNAME_VERIFICATION"),
		}
	}
	f.url = u.String()
}

// redisURL reads a URL, a host and port, or the path of a socket.
func (e *environment) redisURL(address string, single bool) *url.URL {
	u, err := url.Parse(address)
	switch {
	case err == nil && (u.Scheme == "redis" || u.Scheme == "rediss") && u.Host != "":
		return u
	case !single || e.choice("REDIS_SOCKET_TYPE", "unix", "tcp") == "tcp":
		return &url.URL{Scheme: "redis", Host: address}
	case !strings.HasPrefix(address, "/"):
		e.fault("REDIS_SOCKET_TYPE", "want tcp, or else a REDIS_URL that is the full path of a socket")
	}
	return &url.URL{Scheme: "unix", Path: address}
}

// credentialsOf reads "password" or "user:password", and returns nil for neither.
func credentialsOf(auth string) *url.Userinfo {
	if auth == "" {
		return nil
	}
	if user, password, ok := strings.Cut(auth, ":"); ok {
		return url.UserPassword(user, password)
	}
	return url.UserPassword("", auth)
}
