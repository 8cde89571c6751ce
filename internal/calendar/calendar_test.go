package calendar_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir/internal/calendar"
)

func at(t *testing.T, text string) int64 {
	parsed, err := time.Parse(time.RFC3339, text)
	require.NoError(t, err)
	return parsed.UnixNano()
}

func TestOddPeriods(t *testing.T) {
	const h = time.Hour
	for _, c := range []struct {
		name, unit, zone, start string
		length                  time.Duration
	}{
		{"spring", "day", "America/New_York", "2027-03-14T00:00:00-05:00", 23 * h},
		{"autumn", "day", "America/New_York", "2027-11-07T00:00:00-04:00", 25 * h},
		{"before a skipped midnight", "day", "America/Sao_Paulo", "2018-11-03T00:00:00-03:00", 24 * h},
		{"a skipped midnight", "day", "America/Sao_Paulo", "2018-11-04T01:00:00-02:00", 23 * h},
		{"a month with no first midnight", "month", "America/Asuncion", "2023-10-01T01:00:00-03:00", 31*24*h - h},
		{"a repeated midnight", "day", "America/Havana", "2023-11-05T00:00:00-04:00", 25 * h},
		{"back from midnight", "day", "America/Sao_Paulo", "2019-02-16T00:00:00-02:00", 25 * h},
		{"back over midnight", "day", "America/St_Johns", "2010-11-07T00:00:00-02:30", 25 * h},
		{"before a skipped day", "day", "Pacific/Apia", "2011-12-29T00:00:00-10:00", 24 * h},
		{"after a skipped day", "day", "Pacific/Apia", "2011-12-31T00:00:00+14:00", 24 * h},
		{"leap month", "month", "", "2028-02-01T00:00:00Z", 29 * 24 * h},
		{"no leap month", "month", "", "2100-02-01T00:00:00Z", 28 * 24 * h},
		{"leap year", "year", "Europe/Berlin", "2040-01-01T00:00:00+01:00", 366 * 24 * h},
		{"a week over new year", "week", "-03:30", "2026-12-28T00:00:00-03:30", 7 * 24 * h},
	} {
		want := calendar.Period{Start: at(t, c.start), End: at(t, c.start) + int64(c.length)}
		for _, instant := range []int64{want.Start, want.Start + int64(h/2), want.End - 1} {
			assert.Equal(t, want, calendar.New(c.unit, c.zone).PeriodAt(instant), c.name)
		}
	}
}

// The model walks the clock, and starts a period whenever the local date has a name
// that it has not had before.
func TestPeriodsAgreeWithAWalk(t *testing.T) {
	names := map[string]func(time.Time) string{
		"day":   func(t time.Time) string { return t.Format(time.DateOnly) },
		"week":  func(t time.Time) string { return fmt.Sprint(t.ISOWeek()) },
		"month": func(t time.Time) string { return t.Format("2006-01") },
		"year":  func(t time.Time) string { return t.Format("2006") },
	}
	random := rand.New(rand.NewPCG(1, 2))
	for _, zone := range []string{"America/Santiago", "America/Havana", "Asia/Beirut", "Australia/Lord_Howe", "Africa/Cairo", "Asia/Kathmandu"} {
		location, err := calendar.LoadZone(zone)
		require.NoError(t, err)
		for unit, name := range names {
			c, now := calendar.New(unit, zone), time.Date(2000+random.IntN(45), time.June, 1, 0, 0, 0, 0, time.UTC).In(location)
			p, seen := c.PeriodAt(now.UnixNano()), map[string]bool{name(now): true}
			for end := now.AddDate(1, 0, 0); now.Before(end); now = now.Add(15 * time.Minute) {
				if !seen[name(now)] {
					seen[name(now)] = true
					require.Equal(t, p.End, now.UnixNano(), "%s %s", unit, now)
					p = c.PeriodAt(now.UnixNano())
					require.Equal(t, p.Start, now.UnixNano(), "%s %s", unit, now)
				}
			}
			require.Less(t, now.Add(-15*time.Minute).UnixNano(), p.End)
		}
	}
}

func TestZoneNames(t *testing.T) {
	tokyo, err := time.LoadLocation("Asia/Tokyo")
	require.NoError(t, err)
	for want, location := range map[string]*time.Location{
		"Asia/Tokyo": tokyo, "UTC": time.UTC, "Local": time.Local,
		"+01:00": time.FixedZone("CET", 3600), "-03:30": time.FixedZone("", -12600),
	} {
		assert.Equal(t, want, calendar.ZoneName(location))
	}
	for _, name := range []string{"Mars/Base", "+9", "+25:00", "../UTC", "Asia//Tokyo", "/etc/localtime", " UTC"} {
		_, err := calendar.LoadZone(name)
		assert.Error(t, err, name)
	}
}
