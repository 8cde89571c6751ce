package pattern

import "strings"

// Class tells apart the requests of one route and method that meet different rules.
// It is the numbers of the trie's nodes that their paths reach, and is comparable.
type Class struct {
	nodes [classNodes]int32
}

const classNodes = 6

// Classify sets a zero class, in a fraction of the time of [Paths.Match]. It reports
// false for a request that is in none, such as one with several readings.
func (p *Paths) Classify(r *Request, c *Class) bool {
	if r.RawPath != "" {
		return false
	}
	if r.Sent == "" && !p.hasHosts && r.Route != "" && isWholeRoute(r.Route, r.Path) {
		c.nodes[0] = -1 // the route says it all
		return true
	}
	n := 0
	for _, path := range [...]string{r.Path, r.Sent} {
		if path == "" && n > 0 {
			break
		}
		if !isPlain(path) {
			return false
		}
		n = p.addNodes(c, n, path)
		// A 0 ends the nodes of each spelling, as exceptions tell them apart.
		if bare := cutFinalSlash(path); bare != "" {
			n = p.addNodes(c, n, bare)
		} else if r.Sent != "" {
			n++
		}
	}
	return n <= classNodes+1
}

func isWholeRoute(route, path string) bool {
	head, ok := strings.CutSuffix(route, path)
	return ok && path != "" && path[0] == '/' && strings.IndexByte(head, '/') < 0
}

// addNodes returns the next place in the class, which may be past its end.
func (p *Paths) addNodes(c *Class, n int, path string) int {
	const never = 2 * classNodes
	var buf [usualMatches]*trie
	for _, node := range p.trie.find(buf[:0], p.fold(path)) {
		if len(node.values) == 0 {
			continue
		}
		if n >= classNodes || p.leaves[node.values[0]].unclassed {
			return never
		}
		c.nodes[n] = int32(node.values[0]) + 1
		n++
	}
	return n + 1
}
