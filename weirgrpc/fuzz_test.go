package weirgrpc

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"
)

func FuzzPushback(f *testing.F) {
	f.Add("250", int64(1), int32(0))
	f.Add("99999999999", int64(-1<<63), int32(-1))
	f.Fuzz(func(t *testing.T, text string, seconds int64, nanos int32) {
		s, err := status.New(codes.Unavailable, "").WithDetails(&errdetails.RetryInfo{RetryDelay: &durationpb.Duration{Seconds: seconds, Nanos: nanos}})
		require.NoError(t, err)
		wait, told := readPushback(s, nil)
		require.True(t, told)
		require.GreaterOrEqual(t, wait, time.Duration(0))

		wait, told = readPushback(s, metadata.MD{pushbackKey: {text}})
		require.True(t, told)
		if strings.Trim(text, "+-0123456789") != "" {
			require.Negative(t, wait, "a malformed pushback forbids a retry")
		}
	})
}
