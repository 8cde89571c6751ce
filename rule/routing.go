package rule

// Routing says how much a router has told of where an HTTP request goes. The zero
// value is Routed.
type Routing uint8

// The kinds of routing.
const (
	// Routed is a request whose route has a name.
	Routed Routing = iota
	// Mounted is one whose route is a whole subtree, such as "/api/", which may hold
	// a router of its own.
	Mounted
	// Hidden is one that a router will see later, out of the adapter's sight.
	Hidden
	// Unrouted is one that has no route, as at a proxy.
	Unrouted
)
