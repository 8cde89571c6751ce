package weir_test

import (
	"database/sql"
	"fmt"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
)

func TestFindingNothingIsASuccess(t *testing.T) {
	guard, err := weir.New(weir.WithClassifier(func(string, error) weir.Outcome { return weir.Failure }))
	require.NoError(t, err)
	defer guard.Close()
	for err, want := range map[error]weir.Outcome{
		sql.ErrNoRows: weir.Success, redis.Nil: weir.Success, sql.ErrConnDone: weir.Failure, redis.TxFailedErr: weir.Failure,
	} {
		assert.Equal(t, want, weir.Classify(err), err)
		assert.Equal(t, want, guard.Classify("db", fmt.Errorf("user 7: %w", err)), err)
	}
}
