package rls

import (
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

const (
	responseCode     = 1<<typeBits | varint
	responseStatus   = 2<<typeBits | bytes
	responseHeader   = 3<<typeBits | bytes
	responseMetadata = 6<<typeBits | bytes

	statusCode      = 1<<typeBits | varint
	statusLimit     = 2<<typeBits | bytes
	statusRemaining = 3<<typeBits | varint
	statusReset     = 4<<typeBits | bytes

	limitRequests   = 1<<typeBits | varint
	limitUnit       = 2<<typeBits | varint
	limitName       = 3<<typeBits | bytes
	limitMultiplier = 4<<typeBits | bytes

	// usualStatus is room for a status whose limit has a short name.
	usualStatus = 48
)

// Marshal returns the protobuf form.
func (r *Response) Marshal() ([]byte, error) {
	var room [usualStatus]byte
	out := appendVarint(make([]byte, 0, usualStatus*len(r.Statuses)), responseCode, uint64(r.Code))
	for i := range r.Statuses {
		out = appendMessage(out, responseStatus, r.Statuses[i].append(room[:0]))
	}
	for _, h := range r.Headers {
		out = appendMessage(out, responseHeader, appendString(appendString(room[:0], entryKey, h.Key), entryValue, h.Value))
	}
	if r.Metadata == nil {
		return out, nil
	}
	metadata, err := proto.Marshal(r.Metadata)
	return appendMessage(out, responseMetadata, metadata), err
}

func (s *Status) append(out []byte) []byte {
	out = appendVarint(out, statusCode, uint64(s.Code))
	if s.Limit == nil {
		return appendVarint(out, statusRemaining, uint64(s.Remaining))
	}
	var room [usualStatus]byte
	out = appendMessage(out, statusLimit, s.Limit.append(room[:0]))
	out = appendVarint(out, statusRemaining, uint64(s.Remaining))
	return appendMessage(out, statusReset, appendVarint(room[:0], wrapped, uint64(s.ResetSeconds)))
}

func (l *Limit) append(out []byte) []byte {
	out = appendVarint(out, limitRequests, uint64(l.RequestsPerUnit))
	out = appendVarint(out, limitUnit, uint64(l.Unit))
	out = appendString(out, limitName, l.Name)
	if l.UnitMultiplier > 0 {
		out = appendMessage(out, limitMultiplier, appendVarint(nil, wrapped, uint64(l.UnitMultiplier)))
	}
	return out
}

// appendVarint and appendString leave out a zero value, as proto3 does.
func appendVarint(out []byte, t tag, value uint64) []byte {
	if value == 0 {
		return out
	}
	return protowire.AppendVarint(protowire.AppendVarint(out, uint64(t)), value)
}

func appendString(out []byte, t tag, value string) []byte {
	if value == "" {
		return out
	}
	return protowire.AppendString(protowire.AppendVarint(out, uint64(t)), value)
}

func appendMessage(out []byte, t tag, message []byte) []byte {
	return protowire.AppendBytes(protowire.AppendVarint(out, uint64(t)), message)
}
