package rule_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/rule"
)

func ExampleFaults() {
	for _, fault := range (flow.Rule{Scope: rule.Scope{Name: "checkout"}, Spec: flow.Spec{Per: time.Second}}).Validate() {
		fmt.Println(fault.Rule, "|", fault.Field, "|", fault.Problem)
	}
	// Output: checkout | resource | is "", want 1 to 1024 bytes of UTF-8
}

func TestFormatDuration(t *testing.T) {
	for d, want := range map[time.Duration]string{
		0: "0s", 1500 * time.Microsecond: "1.5ms", 10 * time.Second: "10s", 10 * time.Minute: "10m",
		90 * time.Minute: "1h30m", 25 * time.Hour: "25h", 48 * time.Hour: "2d", time.Hour + time.Second: "1h0m1s",
	} {
		assert.Equal(t, want, rule.FormatDuration(d))
	}
}
