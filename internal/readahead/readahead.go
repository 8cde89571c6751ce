// Package readahead keeps the params that a program's functions have read from a
// request, so that each runs once, and none after the request has ended.
package readahead

// Values holds a few params. The zero value is empty. Once it is filled it is safe
// for concurrent reads.
type Values []param

type param struct{ name, value string }

// Add keeps a param, whose value may be empty.
func (v *Values) Add(name, value string) { *v = append(*v, param{name, value}) }

// Get reports false for a param that was not added.
func (v *Values) Get(name string) (value string, ok bool) {
	for _, p := range *v {
		if p.name == name {
			return p.value, true
		}
	}
	return "", false
}
