package redisstore

import (
	"encoding/binary"
	"errors"
	"math"
	"time"

	"github.com/weir-go/weir/flow"
)

// A family is the algorithms that share a type of key. batch.lua has the numbers.
type family byte

const (
	buckets family = iota + 1
	windows
	slots
	calendars
)

func familyOf(a flow.Algorithm) family {
	switch a {
	case flow.TokenBucket, flow.LeakyBucket:
		return buckets
	case flow.Concurrency:
		return slots
	case flow.Calendar:
		return calendars
	}
	return windows
}

const doubleSize = 8

var errReply = errors.New("a script's reply has the wrong form")

func appendDoubles(b []byte, values ...float64) []byte {
	for _, v := range values {
		b = binary.LittleEndian.AppendUint64(b, math.Float64bits(v))
	}
	return b
}

func double(s string, i int) float64 {
	return math.Float64frombits(binary.LittleEndian.Uint64([]byte(s[doubleSize*i:][:doubleSize])))
}

func micros(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }

// instant converts a time in nanoseconds exactly, where micros could round it.
func instant(nanos int64) float64 { return float64(nanos / int64(time.Microsecond)) }

// header starts the first argument of every script.
func (s *Store) header(b []byte, values ...float64) []byte {
	return appendDoubles(appendDoubles(b, float64(s.now().UnixMicro())), values...)
}
