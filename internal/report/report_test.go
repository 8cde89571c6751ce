package report_test

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/internal/mask"
	"github.com/weir-go/weir/internal/report"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir/cluster/driver"
)

func TestKeepDropsFromTheLargestGroup(t *testing.T) {
	list := []string{"quiet"}
	for range 9 {
		list = report.Keep(list, "loud", 3, func(s string) string { return s })
	}
	assert.Equal(t, []string{"quiet", "loud", "loud"}, list)
}

func TestReportKeepsChangesThroughAFloodOfRefusals(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, err := weir.New()
		require.NoError(t, err)
		defer g.Close()
		reporter := report.New(g)
		first := reporter.Report()
		require.NoError(t, g.SetRules(weir.Hotspot("search", "header:Key").TokenBucket(0, time.Second)))
		for range 100 {
			_, err := g.Entry(t.Context(), "search", weir.Param("header:Key", "secret"))
			require.ErrorIs(t, err, weir.ErrBlocked)
		}
		time.Sleep(time.Second)

		got, err := report.Parse(reporter.Heartbeat())
		require.NoError(t, err)
		assert.True(t, first.Started.Equal(got.Started))
		assert.EqualValues(t, 100, got.Resource("search").Refused.Hotspot)
		require.Len(t, got.Changes, 1)
		require.Len(t, got.Refusals, 30)
		assert.Equal(t, mask.Policy{}.Show("header:Key", "secret"), got.Refusals[0].Key)
	})
}

func TestHeartbeatKeepsTheBusiestResourcesThatFit(t *testing.T) {
	g, err := weir.New()
	require.NoError(t, err)
	defer g.Close()
	call := func(name string) {
		entry, err := g.Entry(t.Context(), name)
		require.NoError(t, err)
		entry.Exit(nil)
	}
	const maxReported = 2000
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

	data := report.New(g).Heartbeat()
	assert.LessOrEqual(t, len(data), driver.MaxReport)
	got, err := report.Parse(data)
	require.NoError(t, err)
	assert.Less(t, len(got.Resources), maxReported)
	assert.Equal(t, resources, len(got.Resources)+got.Omitted)
	assert.EqualValues(t, 2, got.Resource("zz-busy").Passed)
}

func TestParseRefusesWhatItCannotRead(t *testing.T) {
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
		"unexpected EOF":   zipped(`{"format": 1, "padding": "` + strings.Repeat("x", 8<<20) + `"}`),
	} {
		_, err := report.Parse(data)
		assert.ErrorContains(t, err, want)
	}
}
