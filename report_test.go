package weir

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir/cluster/driver"
)

func TestReportKeepsChangesThroughAFloodOfRefusals(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, err := New()
		require.NoError(t, err)
		defer g.Close()
		first := g.Report()
		require.NoError(t, g.SetRules(Hotspot("search", "header:Key").TokenBucket(0, time.Second)))
		for range 100 {
			_, err := g.Entry(t.Context(), "search", Param("header:Key", "secret"))
			require.ErrorIs(t, err, ErrBlocked)
		}
		time.Sleep(time.Second)

		report, err := ParseReport(g.heartbeatReport())
		require.NoError(t, err)
		assert.True(t, first.Started.Equal(report.Started))
		assert.EqualValues(t, 100, report.Resource("search").Refused.Hotspot)
		require.Len(t, report.Changes, 1)
		require.Len(t, report.Refusals, recentRefusals)
		assert.Equal(t, g.Mask("header:Key", "secret"), report.Refusals[0].Key)
	})
}

func TestHeartbeatKeepsTheBusiestResourcesThatFit(t *testing.T) {
	g, err := New()
	require.NoError(t, err)
	defer g.Close()
	call := func(name string) {
		entry, err := g.Entry(t.Context(), name)
		require.NoError(t, err)
		entry.Exit(nil)
	}
	const resources = maxReported + 100
	for i := range resources - 1 {
		var name strings.Builder
		for range 36 { // long, and hard to compress
			name.WriteString(rand.Text())
		}
		call(name.String() + strconv.Itoa(i))
	}
	call("zz-busy")
	call("zz-busy")

	data := g.heartbeatReport()
	assert.LessOrEqual(t, len(data), driver.MaxReport)
	report, err := ParseReport(data)
	require.NoError(t, err)
	assert.Less(t, len(report.Resources), maxReported)
	assert.Equal(t, resources, len(report.Resources)+report.Omitted)
	assert.EqualValues(t, 2, report.Resource("zz-busy").Passed)
}

func TestParseReportRefusesWhatItCannotRead(t *testing.T) {
	zipped := func(text string) []byte {
		var out bytes.Buffer
		w := gzip.NewWriter(&out)
		_, err := w.Write([]byte(text))
		require.NoError(t, err)
		require.NoError(t, w.Close())
		return out.Bytes()
	}
	for want, data := range map[string][]byte{
		"cannot read":      nil,
		"format 2, want 1": zipped(`{"format": 2}`),
		"unexpected EOF":   zipped(`{"format": 1, "padding": "` + strings.Repeat("x", maxReportJSON) + `"}`),
	} {
		_, err := ParseReport(data)
		assert.ErrorContains(t, err, want)
	}
}
