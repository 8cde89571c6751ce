package envoy

import (
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/weir-go/weir/cmd/weir/internal/envoy/config"
	"github.com/weir-go/weir/observe"
)

const (
	pollEvery = 250 * time.Millisecond
	source    = "envoy"
)

// loaded is the config in force. It is immutable.
type loaded struct {
	config *config.Config // nil until one has loaded
	rows   []*row         // for each of its limits
	status observe.SourceStatus
	// tried is the digest of the last reading, whether it loaded or not.
	tried string
}

// reading is what the config's folder held at one time.
type reading struct {
	files  []config.File
	err    error
	digest string
}

func (s *Service) read() reading {
	files, err := config.Read(s.settings.Path, s.settings.IgnoreDotFiles)
	if err != nil {
		return reading{err: err, digest: err.Error()}
	}
	sum := sha256.New()
	for _, f := range files {
		fmt.Fprintln(sum, f.Name, len(f.Data))
		sum.Write(f.Data)
	}
	return reading{files: files, digest: fmt.Sprintf("%.8x", sum.Sum(nil))}
}

// load puts a reading in force, or else keeps the config that there is. Calls must not overlap.
func (s *Service) load(r reading) error {
	next := *s.loaded.Load()
	next.tried, next.status.Name = r.digest, source
	defer s.loaded.Store(&next)
	var c *config.Config
	err := r.err
	if err == nil {
		c, err = config.Parse(r.files, s.settings.MergeDomains)
	}
	if err != nil {
		s.stats.loadErrors.Add(1)
		next.status.Error = err.Error()
		return err
	}
	s.stats.loads.Add(1)
	next.config, next.rows = c, s.stats.rowsFor(c, next.rows)
	next.status = observe.SourceStatus{Name: source, Version: r.digest, Rules: len(c.Limits), Changed: time.Now()}
	return nil
}

// announce tells the log and the dashboard how a load went.
func (s *Service) announce(err error) {
	l := s.loaded.Load()
	s.events.Publish(observe.Event{Kind: observe.EventRules, Source: source, Version: l.status.Version, Error: l.status.Error})
	if err != nil {
		return
	}
	for _, warning := range l.config.Warnings {
		s.settings.Logger.Warn(warning)
	}
	if l.config.Empty() {
		s.settings.Logger.Warn("there is no config file, so every request passes", "path", s.settings.Path)
	}
}

// watch loads each change that two polls in a row agree on, so that it reads no file
// halfway through its writing. It calls polled after each, until the context ends.
func (s *Service) watch(ctx context.Context, polled func()) {
	ticker := time.NewTicker(pollEvery)
	defer ticker.Stop()
	for last := ""; ; polled() {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		r := s.read()
		if r.digest == last && r.digest != s.loaded.Load().tried {
			s.announce(s.load(r))
		}
		last = r.digest
	}
}
