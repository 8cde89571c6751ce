package main

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"io"
	"log/slog"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"

	"github.com/weir-go/weir/cmd/weir/internal/envoy"
)

// The original's defaults.
const (
	nearLimitRatio     = "0.8"
	connectionAge      = 24 * time.Hour
	connectionAgeGrace = time.Hour
)

// environment reads the variables of envoyproxy/ratelimit, and collects their faults.
// An empty variable is one that is not set.
type environment struct {
	get    func(name string) string
	faults []error
}

func (e *environment) fault(name, want string) {
	e.faults = append(e.faults, fmt.Errorf("%s is %q, %s", name, e.get(name), want))
}

func (e *environment) text(name, fallback string) string { return cmp.Or(e.get(name), fallback) }

func (e *environment) flag(name string) bool {
	on, err := strconv.ParseBool(e.text(name, "false"))
	if err != nil {
		e.fault(name, "want true or false")
	}
	return on
}

// choice returns one of the choices, in lower case. The first is the default.
func (e *environment) choice(name string, choices ...string) string {
	value := strings.ToLower(e.text(name, choices[0]))
	if !slices.Contains(choices, value) {
		e.fault(name, "want one of "+strings.Join(choices, ", "))
	}
	return value
}

func (e *environment) duration(name string, fallback time.Duration) time.Duration {
	d, err := time.ParseDuration(e.text(name, fallback.String()))
	if err != nil || d < 0 {
		e.fault(name, "want a time such as 30m")
	}
	return d
}

// refuseUnsupported lists the settings whose loss would change answers or hide statistics.
func (e *environment) refuseUnsupported() {
	refuse := func(name string, set bool, instead string) {
		if set {
			e.fault(name, "which is not supported: "+instead)
		}
	}
	refuse("CONFIG_TYPE", !strings.EqualFold(e.text("CONFIG_TYPE", "FILE"), "FILE"), "there is no xDS, and the config comes from files")
	refuse("BACKEND_TYPE", !strings.EqualFold(e.text("BACKEND_TYPE", "redis"), "redis"), "use Redis, or no store")
	refuse("PROMETHEUS_MAPPER_YAML", e.get("PROMETHEUS_MAPPER_YAML") != "", "the metrics have the default names")
	refuse("WEEK_RATE_LIMIT_RESET_DAY", !strings.EqualFold(e.text("WEEK_RATE_LIMIT_RESET_DAY", "thursday"), "thursday"), "a week starts on Thursday")
	for _, name := range []string{"USE_STATSD", "USE_DOG_STATSD"} {
		refuse(name, e.flag(name) && !e.flag("DISABLE_STATS"), "set it to false, and USE_PROMETHEUS to true")
	}
	for _, setting := range [][2]string{
		{"REDIS_PERSECOND", "one Redis holds every limit"},
		{"TRACING_ENABLED", "there is no tracing"},
		{"USE_CALENDAR_MONTH_RATE_LIMIT", "a month is 30 days"},
		{"USE_CALENDAR_YEAR_RATE_LIMIT", "a year is 365 days"},
		{"LIMIT_REQUEST_HEADERS_ENABLED", "use LIMIT_RESPONSE_HEADERS_ENABLED"},
		{"LIMIT_PER_UNIT_HEADERS_ENABLED", "use LIMIT_RESPONSE_HEADERS_ENABLED"},
	} {
		refuse(setting[0], e.flag(setting[0]), setting[1])
	}
	refuse("REDIS_AUTH_FILE", e.get("REDIS_AUTH_FILE") != "", "use REDIS_AUTH")
}

// envoySettings takes the config from the path, if there is one.
func (e *environment) envoySettings(path string) envoy.Settings {
	s := envoy.Settings{
		Path: path, IgnoreDotFiles: e.flag("RUNTIME_IGNOREDOTFILES") || path != "", MergeDomains: e.flag("MERGE_DOMAIN_CONFIG"),
		StartWithoutConfig: e.flag("FORCE_START_WITHOUT_INITIAL_CONFIG"), KeyPrefix: e.get("CACHE_KEY_PREFIX"),
		Shadow: e.flag("SHADOW_MODE"), Quota: e.flag("QUOTA_MODE"), SpareOthers: e.flag("STOP_CACHE_KEY_INCREMENT_WHEN_OVERLIMIT"),
		DynamicMetadata:   e.flag("RESPONSE_DYNAMIC_METADATA"),
		HealthNeedsConfig: e.flag("HEALTHY_WITH_AT_LEAST_ONE_CONFIG_LOADED"), HealthNeedsStore: e.flag("REDIS_HEALTH_CHECK_ACTIVE_CONNECTION"),
	}
	if path == "" {
		s.Path = filepath.Join(e.text("RUNTIME_ROOT", "/srv/runtime_data/current"), e.get("RUNTIME_SUBDIRECTORY"), e.text("RUNTIME_APPDIRECTORY", "config"))
	}
	if e.flag("LIMIT_RESPONSE_HEADERS_ENABLED") {
		s.Headers = &[...]string{
			e.text("LIMIT_LIMIT_HEADER", "RateLimit-Limit"), e.text("LIMIT_REMAINING_HEADER", "RateLimit-Remaining"), e.text("LIMIT_RESET_HEADER", "RateLimit-Reset"),
		}
	}
	ratio, err := strconv.ParseFloat(e.text("NEAR_LIMIT_RATIO", nearLimitRatio), 32)
	if inRange := ratio >= 0 && ratio <= 1; err != nil || !inRange {
		e.fault("NEAR_LIMIT_RATIO", "want a number from 0 to 1")
	}
	s.NearLimitRatio = float32(ratio)
	return s
}

// prometheus returns no address unless the metrics have a port of their own.
func (e *environment) prometheus() (address, path string) {
	if !e.flag("USE_PROMETHEUS") || e.flag("DISABLE_STATS") {
		return "", ""
	}
	return e.text("PROMETHEUS_ADDR", ":9090"), e.text("PROMETHEUS_PATH", "/metrics")
}

func (e *environment) logger(to io.Writer) *slog.Logger {
	opts := &slog.HandlerOptions{Level: slog.LevelError}
	switch e.choice("LOG_LEVEL", "warn", "warning", "trace", "debug", "info", "error", "fatal", "panic") {
	case "trace", "debug", "info":
		opts.Level = slog.LevelInfo
	case "warn", "warning":
		opts.Level = slog.LevelWarn
	}
	if e.choice("LOG_FORMAT", "text", "json") == "json" {
		return slog.New(slog.NewJSONHandler(to, opts))
	}
	return slog.New(slog.NewTextHandler(to, opts))
}

func (e *environment) grpcOptions() []grpc.ServerOption {
	opts := []grpc.ServerOption{grpc.KeepaliveParams(keepalive.ServerParameters{
		MaxConnectionAge:      e.duration("GRPC_MAX_CONNECTION_AGE", connectionAge),
		MaxConnectionAgeGrace: e.duration("GRPC_MAX_CONNECTION_AGE_GRACE", connectionAgeGrace),
	})}
	if !e.flag("GRPC_SERVER_USE_TLS") {
		return opts
	}
	pair, err := loadKeyPair(e.get("GRPC_SERVER_TLS_CERT"), e.get("GRPC_SERVER_TLS_KEY"))
	if err != nil {
		e.fault("GRPC_SERVER_TLS_CERT", "want a PEM certificate that goes with GRPC_SERVER_TLS_KEY: "+err.Error())
	}
	config := &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return pair.current(), nil }}
	if file := e.get("GRPC_CLIENT_TLS_CACERT"); file != "" {
		config.ClientAuth = tls.RequireAndVerifyClientCert
		config.ClientCAs, err = loadAuthority(file)
		if err != nil {
			e.fault("GRPC_CLIENT_TLS_CACERT", "want PEM certificates: "+err.Error())
		}
	}
	if name := e.get("GRPC_CLIENT_TLS_SAN"); name != "" {
		if config.ClientAuth == tls.NoClientCert {
			e.fault("GRPC_CLIENT_TLS_SAN", "want GRPC_CLIENT_TLS_CACERT with it")
		}
		config.VerifyConnection = func(c tls.ConnectionState) error { return c.PeerCertificates[0].VerifyHostname(name) }
	}
	return append(opts, grpc.Creds(credentials.NewTLS(config)))
}
