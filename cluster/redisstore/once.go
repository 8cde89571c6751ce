package redisstore

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
)

var (
	errResend  = errors.New("a script that may have run is not sent again")
	errNoReply = errors.New("no reply from Redis")
)

// once is a run of a script that reaches Redis at most once. go-redis sends a
// command again when its reply is lost, which would charge a call twice, and only
// v9.19 and later heed NoRetry. But every version marshals the arguments for each
// send, so one argument refuses to be marshaled twice.
type once struct {
	*redis.Cmd
	script singleUse
}

// newOnce takes the arguments of EVAL or EVALSHA, and replaces the second.
func newOnce(ctx context.Context, args []any) *once {
	o := &once{script: singleUse{text: args[1].(string)}}
	args[1] = &o.script
	o.Cmd = redis.NewCmd(ctx, args...)
	o.SetFirstKeyPos(3)
	return o
}

// NoRetry saves a newer go-redis from trying.
func (*once) NoRetry() bool { return true }

// SetErr hears each reply. A node that redirects has run nothing, so the cluster
// client may send the script on.
func (o *once) SetErr(err error) {
	if err != nil && (redis.HasErrorPrefix(err, "MOVED ") || redis.HasErrorPrefix(err, "ASK ")) {
		o.script.sent.Store(false)
	}
	o.Cmd.SetErr(err)
}

// singleUse is an argument that can be written once.
type singleUse struct {
	text string
	sent atomic.Bool
}

func (a *singleUse) MarshalBinary() ([]byte, error) {
	if a.sent.Swap(true) {
		return nil, errResend
	}
	return []byte(a.text), nil
}

// String is for the client's tracing hooks.
func (a *singleUse) String() string { return a.text }
