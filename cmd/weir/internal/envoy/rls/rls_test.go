package rls

import (
	"encoding/hex"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"
)

const everyField = `{"domain": "d", "hits_addend": 7, "descriptors": [
	{"entries": [{"key": "a", "value": "é"}, {"key": "b"}], "hitsAddend": "0"},
	{"limit": {"requestsPerUnit": 5, "unit": "MINUTE", "unitMultiplier": 3}, "isNegativeHits": true}]}`

func TestEveryFieldOfARequestIsRead(t *testing.T) {
	var r Request
	require.NoError(t, r.UnmarshalJSON([]byte(everyField)))
	assert.Equal(t, Request{Domain: "d", HitsAddend: 7, Descriptors: []Descriptor{
		{Entries: []Entry{{"a", "é"}, {Key: "b"}}, HitsAddend: new(uint64(0))},
		{Override: &Override{RequestsPerUnit: 5, Unit: Minute, UnitMultiplier: 3}, NegativeHits: true},
	}}, r)
	assert.Equal(t, []uint64{0, 7}, []uint64{r.Cost(&r.Descriptors[0]), r.Cost(&r.Descriptors[1])})
	assert.ErrorContains(t, new(Request).UnmarshalJSON([]byte(`{"domian": "d"}`)), "domian")
}

func TestEveryFieldOfAResponseIsWritten(t *testing.T) {
	r := Response{
		Code: OverLimit, Headers: []Entry{{"Left", "0"}},
		Statuses: []Status{{Code: OK, Remaining: 9}, {Code: OverLimit, Limit: &Limit{5, Week, "n", 2}, ResetSeconds: 50}},
		Metadata: &structpb.Struct{Fields: map[string]*structpb.Value{"domain": structpb.NewStringValue("d")}},
	}
	text, err := r.MarshalJSON()
	require.NoError(t, err)
	assert.JSONEq(t, `{"overallCode": "OVER_LIMIT", "statuses": [{"code": "OK", "limitRemaining": 9},
		{"code": "OVER_LIMIT", "currentLimit": {"requestsPerUnit": 5, "unit": "WEEK", "name": "n", "unitMultiplier": 2}, "durationUntilReset": "50s"}],
		"responseHeadersToAdd": [{"key": "Left", "value": "0"}], "dynamicMetadata": {"domain": "d"}}`, string(text))
}

// FuzzRequest holds the decoder to the protobuf library.
func FuzzRequest(f *testing.F) {
	message := newMessage("Request")
	require.NoError(f, protojson.Unmarshal([]byte(everyField), message))
	whole, err := proto.Marshal(message)
	require.NoError(f, err)
	f.Add(whole)
	f.Add(whole[:len(whole)/2])
	for _, seed := range []string{"0a01ff", "7a0100" + "0a0164", "1208" + "12020805" + "12021002", "1206" + "1a020805" + "1a00", "0801"} {
		data, err := hex.DecodeString(seed)
		require.NoError(f, err)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var got, want Request
		err := got.Unmarshal(data)
		message := newMessage("Request")
		if (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(data, message) != nil {
			require.Error(t, err)
			return
		}
		require.NoError(t, err)
		canonical, err := proto.Marshal(message)
		require.NoError(t, err)
		require.NoError(t, want.Unmarshal(canonical))
		require.Equal(t, want, got)
	})
}
