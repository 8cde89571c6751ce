package rls

import (
	"errors"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
)

var (
	errBadTag  = errors.New("a field's tag is invalid")
	errNotUTF8 = errors.New("a string is not valid UTF-8")
)

// tag is a field's number and wire type, as protobuf joins them. The file schema.txtpb names the fields.
type tag uint64

const (
	typeBits = 3
	varint   = tag(protowire.VarintType)
	bytes    = tag(protowire.BytesType)

	requestDomain     = 1<<typeBits | bytes
	requestDescriptor = 2<<typeBits | bytes
	requestHits       = 3<<typeBits | varint

	descriptorEntry    = 1<<typeBits | bytes
	descriptorOverride = 2<<typeBits | bytes
	descriptorHits     = 3<<typeBits | bytes
	descriptorNegative = 4<<typeBits | varint

	entryKey   = 1<<typeBits | bytes
	entryValue = 2<<typeBits | bytes

	overrideRequests   = 1<<typeBits | varint
	overrideUnit       = 2<<typeBits | varint
	overrideMultiplier = 3<<typeBits | bytes

	// wrapped is the value of a UInt32Value or a UInt64Value, and a Duration's seconds.
	wrapped = 1<<typeBits | varint
)

// decoder reads one request. The first error stops it.
type decoder struct {
	data []byte
	text string // a copy of data, of which every string is a part
	err  error
}

// span is the part of a request that is still to be read, at some depth.
type span struct{ from, to int }

// field is a varint's value, or where the bytes of a string or a message lie.
type field struct {
	tag   tag
	value uint64
	body  span
}

// next reads a field, and reports false at the end of the span or on an error.
func (d *decoder) next(s *span, f *field) bool {
	if d.err != nil || s.from == s.to {
		return false
	}
	rest := d.data[s.from:s.to]
	number, kind, tagSize := protowire.ConsumeTag(rest)
	if tagSize < 0 || number > protowire.MaxValidNumber {
		d.err = errBadTag
		return false
	}
	var size int
	var body []byte
	switch kind {
	case protowire.VarintType:
		f.value, size = protowire.ConsumeVarint(rest[tagSize:])
	case protowire.BytesType:
		body, size = protowire.ConsumeBytes(rest[tagSize:])
	default:
		size = protowire.ConsumeFieldValue(number, kind, rest[tagSize:])
	}
	if size < 0 {
		d.err = protowire.ParseError(size)
		return false
	}
	s.from += tagSize + size
	f.tag, f.body = tag(protowire.EncodeTag(number, kind)), span{s.from - len(body), s.from}
	return true
}

func (d *decoder) string(s span) string {
	text := d.text[s.from:s.to]
	if !utf8.ValidString(text) {
		d.err = errNotUTF8
	}
	return text
}

// Unmarshal reads the protobuf form into an empty request, and skips unknown fields.
// It keeps no reference to data, but each string holds on to a copy of all of it.
func (r *Request) Unmarshal(data []byte) error {
	const usualDescriptors = 2
	d := decoder{data: data, text: string(data)}
	r.Descriptors = make([]Descriptor, 0, usualDescriptors)
	for s, f := (span{0, len(data)}), (field{}); d.next(&s, &f); {
		switch f.tag {
		case requestDomain:
			r.Domain = d.string(f.body)
		case requestDescriptor:
			r.Descriptors = append(r.Descriptors, d.descriptor(f.body))
		case requestHits:
			r.HitsAddend = uint32(f.value)
		}
	}
	return d.err
}

func (d *decoder) descriptor(s span) (out Descriptor) {
	for f := (field{}); d.next(&s, &f); {
		switch f.tag {
		case descriptorEntry:
			out.Entries = append(out.Entries, d.entry(f.body))
		case descriptorOverride:
			if out.Override == nil {
				out.Override = new(Override)
			}
			d.override(f.body, out.Override)
		case descriptorHits:
			if out.HitsAddend == nil {
				out.HitsAddend = new(uint64)
			}
			*out.HitsAddend = d.wrapper(f.body, *out.HitsAddend)
		case descriptorNegative:
			out.NegativeHits = f.value != 0
		}
	}
	return out
}

func (d *decoder) entry(s span) (out Entry) {
	for f := (field{}); d.next(&s, &f); {
		switch f.tag {
		case entryKey:
			out.Key = d.string(f.body)
		case entryValue:
			out.Value = d.string(f.body)
		}
	}
	return out
}

// override adds to what was read before, since a message that repeats is merged.
func (d *decoder) override(s span, out *Override) {
	for f := (field{}); d.next(&s, &f); {
		switch f.tag {
		case overrideRequests:
			out.RequestsPerUnit = uint32(f.value)
		case overrideUnit:
			out.Unit = Unit(f.value)
		case overrideMultiplier:
			out.UnitMultiplier = uint32(d.wrapper(f.body, uint64(out.UnitMultiplier)))
		}
	}
}

func (d *decoder) wrapper(s span, value uint64) uint64 {
	for f := (field{}); d.next(&s, &f); {
		if f.tag == wrapped {
			value = f.value
		}
	}
	return value
}
