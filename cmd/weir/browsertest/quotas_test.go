package browsertest

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/dashboard"
)

func TestAddAQuotaAndLiftItsBan(t *testing.T) {
	t.Parallel()
	guard := newGuard(t)
	b := open(t, dashboard.Handler(guard, dashboard.WithEdits()), "/#view=rules")
	b.click("#add-rule", "")
	b.chooseKind("hotspot")
	b.click("#editor summary", "")
	for name, text := range map[string]string{"resource": "export", "param": "tenant", "limit": "1", "limit_from": "quota", "time_zone": "Mars/Base", "ban_for": "366d"} {
		b.fill("[name="+name+"]", text)
	}
	for name, choice := range map[string]string{"algorithm": "calendar", "period": "year"} {
		eval[string](b, script(`document.querySelector(%s).value = %s`, "#editor [name="+name+"]", choice))
	}
	b.click("#editor button", "Save")
	b.see("[name=time_zone] + .fault", "want a zone such as America/New_York")
	b.checkLayouts("quota-form")
	b.fill("[name=time_zone]", "Asia/Tokyo")
	b.click("#editor button", "Save")
	b.see("#rule-list", "in each calendar year (Asia/Tokyo) for each tenant; a number in quota replaces that limit")

	export := func() bool {
		return call(t, guard, "export", nil, weir.Param("tenant", "acme"), weir.Param("quota", "2"))
	}
	assert.Equal(t, []bool{true, true, false}, []bool{export(), export(), export()})
	b.see("#rule-list", "1 ban")
	b.click("#tabs a", "On call")
	b.fill("#lookup input", "acme\r")
	b.see("#lookup", "2 of 2 per")
	b.see("#lookup", "banned for")
	b.checkLayouts("ban")
	b.click("#lookup button", "Reset")
	b.click("#confirm button", "Reset")
	b.see("#lookup", "0 of 2 per")
	assert.True(t, export())
}
