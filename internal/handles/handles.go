// Package handles finds the resources of an adapter's routes or methods.
package handles

import (
	"sync/atomic"
)

// Cache keeps the handles of up to 256 names, which spares a call a hash and
// the joining of a prefix. A place goes to the first name that asks, since names
// that took turns would have every core writing to it. It is safe for concurrent
// use. Make one with [New].
type Cache[Handle any] struct {
	lookUp func(name string) Handle
	prefix string
	places [256]atomic.Pointer[entry[Handle]]
}

type entry[Handle any] struct {
	name     string
	resource Handle
}

// New returns a cache that puts a prefix before each name.
func New[Handle any](lookUp func(name string) Handle, prefix string) *Cache[Handle] {
	return &Cache[Handle]{lookUp: lookUp, prefix: prefix}
}

// Get returns the handle of a name.
func (c *Cache[Handle]) Get(name string) Handle {
	var at byte
	if name != "" {
		at = byte(len(name))*29 + name[len(name)-1] + name[len(name)/2]*5
	}
	place := &c.places[at]
	known := place.Load()
	if known != nil && known.name == name {
		return known.resource
	}
	resource := c.lookUp(c.prefix + name)
	if known == nil {
		place.Store(&entry[Handle]{name, resource})
	}
	return resource
}
