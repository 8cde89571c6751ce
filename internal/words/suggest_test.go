package words_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weir-go/weir/internal/words"
)

func TestSuggest(t *testing.T) {
	names := []string{"payments", "inventory", "hotspot:/login:ip:token-bucket:1m", "header:X-Api-Key", "payments"}
	for wrong, want := range map[string]string{
		"paymnets":  `; did you mean "payments"?`,
		"Inventory": `; did you mean "inventory"?`,
		"login":     `; did you mean "hotspot:/login:ip:token-bucket:1m"?`,
		"x-api-key": `; did you mean "header:X-Api-Key"?`,
		"zebra":     `; want "header:X-Api-Key", "hotspot:/login:ip:token-bucket:1m", "inventory" or one of 1 more`,
	} {
		assert.Equal(t, want, words.Suggest(wrong, names), wrong)
	}
	assert.Empty(t, words.Suggest("a", nil))
}
