package keytable

import (
	"hash/maphash"
	"math/bits"
	"strings"
)

// HashKey finds the key's place within a scope.
func (t *Table) HashKey(k *Key, scope Scope) {
	switch {
	case t.isPlain:
		k.valueHash = maphash.String(t.seed, k.Value)
	case k.hasValues(&t.form):
		k.valueHash = t.hashValues(k.Values)
	default:
		k.valueHash = t.hashText(k.Value)
	}
	k.hash = max(1, k.valueHash^uint64(scope))
}

// SetValues copies the values of a key of several params, into the memory of its last ones.
func (k *Key) SetValues(values []string) {
	k.Value, k.Values = "", k.Values[:0]
	for _, value := range values { //nolint:staticcheck // for so few, a loop beats a copy
		k.Values = append(k.Values, value)
	}
}

// hashText gives all the texts of one key the same hash.
func (t *Table) hashText(text string) uint64 {
	if t.form.isAddress() {
		return t.hashAddress(text)
	}
	if t.form.Joins() {
		var buf [MaxParams]string
		values, _ := t.form.appendSplit(buf[:0], text)
		return t.hashValues(values)
	}
	return t.hash(text)
}

func (t *Table) hashValues(values []string) (hash uint64) {
	const half = 32
	for i, value := range values {
		// Each step is one-to-one, and keeps a then b apart from b then a.
		hash = bits.RotateLeft64(hash*goldenRatio, half)
		if i == t.form.address {
			hash ^= t.hashAddress(value)
		} else {
			hash ^= t.hash(value)
		}
	}
	return hash
}

func (t *Table) hashAddress(value string) uint64 {
	if strings.IndexByte(value, ':') >= 0 {
		var buf [maxGroupLength]byte
		if group := t.form.appendGroup(buf[:0], value); group != nil {
			return maphash.Bytes(t.seed, group)
		}
	}
	return t.hash(value)
}

// hasValues goes by the form, as a key that is used again keeps its last values.
func (k *Key) hasValues(f *Form) bool { return k.Value == "" && f.Joins() }
