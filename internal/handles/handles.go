// Package handles finds the resources of an adapter's routes or methods.
package handles

import (
	"sync/atomic"

	"github.com/weir-go/weir"
)

// Cache keeps the handles of up to 256 names, which spares a call a hash and
// the joining of a prefix. A place goes to the first name that asks, since names
// that took turns would have every core writing to it. It is safe for concurrent
// use. Make one with [New].
type Cache struct {
	guard  *weir.Guard
	prefix string
	places [256]atomic.Pointer[handle]
}

type handle struct {
	name     string
	resource *weir.Resource
}

// New returns a cache that puts a prefix before each name.
func New(guard *weir.Guard, prefix string) *Cache { return &Cache{guard: guard, prefix: prefix} }

// Get returns the handle of a name.
func (c *Cache) Get(name string) *weir.Resource {
	var at byte
	if name != "" {
		at = byte(len(name))*29 + name[len(name)-1] + name[len(name)/2]*5
	}
	place := &c.places[at]
	known := place.Load()
	if known != nil && known.name == name {
		return known.resource
	}
	resource := c.guard.Resource(c.prefix + name)
	if known == nil {
		place.Store(&handle{name, resource})
	}
	return resource
}
