package weirgrpc_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/weir-go/weir"
)

func TestACodeCountsAsItsHTTPStatus(t *testing.T) {
	bothKinds(t, func(t *testing.T, method string) {
		rule := weir.Flow("*").Named("failures").Shared().SlidingLog(9, time.Hour).CountStatuses(401, 403)
		server, client := newGuard(t, rule), newGuard(t, rule)
		next := make(chan codes.Code, 1)
		conn := connect(t, func(ctx context.Context) error {
			if code := <-next; code != codes.DeadlineExceeded {
				return status.Error(code, "")
			}
			return hang(ctx)
		}, guardServer(server), guardClient(client)...)
		for _, step := range []struct {
			code codes.Code
			used int
		}{{codes.OK, 0}, {codes.Unauthenticated, 1}, {codes.Internal, 1}, {codes.PermissionDenied, 2}, {codes.DeadlineExceeded, 3}} {
			next <- step.code
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			require.Equal(t, step.code, status.Code(call(ctx, conn, method)))
			synctest.Wait()
			cancel()
			for _, guard := range []*weir.Guard{server, client} {
				quota, err := guard.Usage(t.Context(), "failures", "")
				require.NoError(t, err)
				assert.Equal(t, step.used, quota.Used, step.code)
				assert.Empty(t, guard.Snapshot().Warnings)
			}
		}
	})
}
