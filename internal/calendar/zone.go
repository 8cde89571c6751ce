package calendar

import (
	"errors"
	"fmt"
	"path"
	"strings"
	"sync"
	"time"
)

// Local names the machine's own zone.
const Local = "Local"

const offsetLayout = "-07:00"

// zones remembers what time.LoadLocation has read from disk, so that a rule that was
// valid cannot fail later. It holds only names of the zone database.
var zones sync.Map

// LoadZone returns the zone with an IANA name or a fixed offset, such as "+09:00". The
// name "" is UTC.
func LoadZone(name string) (*time.Location, error) {
	if known, ok := zones.Load(name); ok {
		return known.(*time.Location), nil
	}
	if strings.HasPrefix(name, "+") || strings.HasPrefix(name, "-") {
		t, err := time.Parse(offsetLayout, name)
		_, offset := t.Zone()
		return time.FixedZone(name, offset), err
	}
	if name != "" && path.Clean(name) != name {
		return nil, errors.New("not the name of a zone")
	}
	location, err := time.LoadLocation(name)
	if err != nil {
		return nil, fmt.Errorf("loading a zone: %w", err)
	}
	zones.Store(name, location)
	return location, nil
}

// ZoneName returns the name under which [LoadZone] finds a location. That of a
// time.FixedZone is only a label, and may even be another zone's, so it goes by its offset.
func ZoneName(location *time.Location) string {
	t := time.Unix(0, 0).In(location)
	since, until := t.ZoneBounds()
	_, offset := t.Zone()
	switch {
	case location == time.Local || !since.IsZero() || !until.IsZero():
		return location.String()
	case offset == 0:
		return "UTC"
	}
	return t.Format(offsetLayout)
}
