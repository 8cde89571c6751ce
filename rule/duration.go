package rule

import (
	"math"
	"strconv"
	"strings"
	"time"
)

// FormatDuration writes d as a rules file does: "1d", "1m" or "1h30m", where
// [time.Duration.String] has "24h0m0s", "1m0s" and "1h30m0s". Default rule
// names hold this form, so it never changes.
func FormatDuration(d time.Duration) string {
	const day = 24 * time.Hour
	if d != 0 && d%day == 0 {
		return strconv.FormatInt(int64(d/day), 10) + "d"
	}
	s := d.String()
	if strings.HasSuffix(s, "m0s") {
		s = strings.TrimSuffix(s, "0s")
	}
	if strings.HasSuffix(s, "h0m") {
		s = strings.TrimSuffix(s, "0m")
	}
	return s
}

// ParseDuration reads a duration as a rules file writes it. It is
// [time.ParseDuration] with days in front, and with no bare 0.
func ParseDuration(text string) (time.Duration, bool) {
	days, rest, hasDays := strings.Cut(text, "d")
	if !hasDays {
		d, err := time.ParseDuration(text)
		return d, err == nil && strings.TrimLeft(text, "+-") != "0"
	}
	hours, err := time.ParseDuration(days + "h")
	if err != nil || strings.Trim(days, "0123456789.") != "" || hours > math.MaxInt64/24 {
		return 0, false
	}
	if rest == "" {
		return 24 * hours, true
	}
	d, err := time.ParseDuration(rest)
	return 24*hours + d, err == nil && rest != "0" && !strings.ContainsAny(rest, "+-") && d <= math.MaxInt64-24*hours
}
