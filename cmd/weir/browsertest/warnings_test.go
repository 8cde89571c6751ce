package browsertest

import (
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/dashboard"
)

func TestShowsWarningsWithTheirFixes(t *testing.T) {
	t.Parallel()
	const markup = `<img src=x>`
	guard := newGuard(t, weir.WithLogger(slog.New(slog.DiscardHandler)), weir.WithRules(weir.Hotspot("login", "client_ip").TokenBucket(5, time.Minute)))
	guard.Warn(weir.Warning{Code: "odd", Problem: "it is " + markup, Fix: "make it even"})
	keepCalling(t, func() {
		for range 10 {
			call(t, guard, "login", nil)
		}
	})
	b := open(t, dashboard.Handler(guard), "/")
	b.see("#alerts", "about the set-up")
	b.see("#warnings", "It is "+markup+". Make it even.")
	b.see("#warnings", `had the param "client_ip"`)
	assert.Equal(t, 1, b.count("img"), "only the logo")
	b.checkLayouts("warnings")
}
