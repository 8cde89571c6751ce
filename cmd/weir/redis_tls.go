package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"time"
)

// redisDialTimeout is go-redis's default.
const redisDialTimeout = 5 * time.Second

type redisTLSFlags struct {
	authorityFile, certFile, keyFile string
	// skipVerify has no flag. Deployments of Envoy's service ask for it in a variable.
	skipVerify bool
}

func (f redisTLSFlags) given() bool { return f != redisTLSFlags{} }

type dialFunc = func(ctx context.Context, network, addr string) (net.Conn, error)

// dialer adds the flags to the TLS settings of a URL. For a URL without TLS it
// returns nil, which leaves the dialing to go-redis.
func (f redisTLSFlags) dialer(config *tls.Config) (dialFunc, error) {
	switch {
	case config == nil && f.given():
		return nil, usagef("--redis-ca, --redis-cert and --redis-key are for TLS, want a URL that starts with rediss://")
	case config == nil:
		return nil, nil
	case (f.certFile == "") != (f.keyFile == ""):
		return nil, usagef("--redis-cert and --redis-key go together, want both or neither")
	}
	config.InsecureSkipVerify = config.InsecureSkipVerify || f.skipVerify
	if f.authorityFile != "" {
		authority, err := loadAuthority(f.authorityFile)
		if err != nil {
			return nil, fmt.Errorf("--redis-ca: %w", err)
		}
		config.RootCAs = authority
	}
	if f.certFile != "" {
		pair, err := loadKeyPair(f.certFile, f.keyFile)
		if err != nil {
			return nil, fmt.Errorf("--redis-cert: %w", err)
		}
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return pair.current(), nil }
	}
	return dialNodes(config), nil
}

// dialNodes accepts a certificate for the URL's host, which all the nodes of a
// Cluster or a Sentinel group may share, or else one for the node's own address.
func dialNodes(config *tls.Config) dialFunc {
	ownName := config.Clone()
	ownName.ServerName = ""
	tcp := &net.Dialer{Timeout: redisDialTimeout}
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := (&tls.Dialer{NetDialer: tcp, Config: config}).DialContext(ctx, network, addr)
		if _, otherName := errors.AsType[x509.HostnameError](err); otherName {
			return (&tls.Dialer{NetDialer: tcp, Config: ownName}).DialContext(ctx, network, addr)
		}
		return conn, err
	}
}
