// Package readahead keeps the params that have been read from a request, so that
// each is read once, and none while a handler edits the request or after it has ended.
package readahead

// Memo holds a few params. The zero value is empty. Once it is filled it is safe
// for concurrent reads.
type Memo[T any] []param[T]

type param[T any] struct {
	name  string
	value T
}

// Add keeps a param, whose value may be empty.
func (m *Memo[T]) Add(name string, value T) { *m = append(*m, param[T]{name, value}) }

// Get reports false for a param that was not added.
func (m *Memo[T]) Get(name string) (value T, ok bool) {
	for _, p := range *m {
		if p.name == name {
			return p.value, true
		}
	}
	return value, false
}
