package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyRetryLoopsCauseAStorm(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(&out))
	assert.Regexp(t, ` 5400 with retry loops\n +2[0-2]\d with weir.Retry`, out.String())
}
