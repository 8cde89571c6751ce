package pattern

import (
	"slices"
	"strings"

	"github.com/weir-go/weir/rule"
)

// Paths matches the requests of one adapter against a [Set]. It is immutable. Get
// one from [Set.Paths].
type Paths struct {
	set        *Set
	prefix     string
	ignoreCase bool
	templates  []*Template // by pattern; nil if it means no request
	trie       trie
	leaves     []*leaf // by their numbers in the trie
	hasHosts   bool
}

// leaf is a template in the trie.
type leaf struct {
	*Template
	pattern     int
	specificity int
	subtree     bool // it stands for all below a pattern that ends in a slash
	bare        bool // it stands for such a pattern without the slash, and excepts nothing
	verify      bool // the trie finds more than it matches
	unclassed   bool // it is the first of a node at which more than the method counts
}

// Paths reads the patterns as requests. Under a prefix, such as "edge:", only
// patterns that allow for it match.
func (s *Set) Paths(prefix string, ignoreCase bool) *Paths {
	p := &Paths{set: s, prefix: prefix, ignoreCase: ignoreCase, templates: make([]*Template, len(s.patterns))}
	for id, e := range s.patterns {
		t := parseTemplate(afterPrefix(e.text, prefix), ignoreCase)
		if t == nil {
			continue
		}
		p.templates[id], p.hasHosts = t, p.hasHosts || t.host != ""
		p.add(&leaf{Template: t, pattern: id})
		if t.isSubtree() {
			p.add(&leaf{Template: t.withPath(t.path+"*", ignoreCase), pattern: id, subtree: true})
		}
		if bare := cutFinalSlash(t.path); bare != "" && !strings.HasSuffix(bare, "*") {
			p.add(&leaf{Template: t.withPath(bare, ignoreCase), pattern: id, bare: true})
		}
	}
	return p
}

// afterPrefix returns what a pattern asks of the text after a prefix, or "".
func afterPrefix(pattern, prefix string) string {
	if rest, ok := strings.CutPrefix(pattern, prefix); ok {
		return rest
	}
	if head, _, wild := strings.Cut(pattern, "*"); wild && strings.HasPrefix(prefix, head) {
		return pattern[len(head):]
	}
	return ""
}

func (p *Paths) add(l *leaf) {
	tokens := slices.Clone(l.tokens)
	for i, tok := range tokens {
		l.verify = l.verify || tok.kind == partial
		tokens[i].text = p.fold(tok.text)
	}
	l.specificity = l.Template.specificity()
	first := p.trie.add(tokens, len(p.leaves)).values[0]
	p.leaves = append(p.leaves, l)
	p.leaves[first].unclassed = p.leaves[first].unclassed || l.verify || l.host != ""
}

func (p *Paths) fold(s string) string {
	if p.ignoreCase {
		return strings.ToLower(s)
	}
	return s
}

// Template returns a scope's pattern as requests, or nil if it cannot mean any.
func (p *Paths) Template(scope int) *Template { return p.templates[p.set.resource[scope]] }

// RoutesOf returns those of some routes that may serve a path, which may have a
// method before it.
func RoutesOf(request string, routes []string) (found []string) {
	scopes := make([]Scope, len(routes))
	for i, route := range routes {
		scopes[i].Resource = route
	}
	paths := NewSet(scopes).Paths("", false)
	for _, name := range Spellings(request) {
		method, path := cutMethod(name)
		for _, hit := range paths.Match(nil, Name{}, &Request{Routing: rule.Hidden, Method: method, Path: path}) {
			found = append(found, routes[hit.Scope])
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}

// HasHosts reports whether any pattern reads [Request.Host].
func (p *Paths) HasHosts() bool { return p.hasHosts }

// Hit is a scope that a request meets.
type Hit struct {
	Scope int
	// ByName says that the scope covers the name of the request's route.
	ByName bool
	sighting
}

// sighting is a template that matches a path. The zero value is none.
type sighting struct {
	leaf *leaf
	path string
}

// Template returns the template that matched the request itself, or nil.
func (h *Hit) Template() *Template {
	if h.leaf == nil {
		return nil
	}
	return h.leaf.Template
}

// Specificity is 0 for a hit by "*" or by name alone, and higher the more of the
// request its pattern spells out.
func (h *Hit) Specificity() int {
	if h.leaf == nil {
		return 0
	}
	return h.leaf.specificity
}

// Match appends the scopes that a request meets, in ascending order, to an empty
// slice. The name is its route's, with the prefix, or the zero Name.
func (p *Paths) Match(hits []Hit, name Name, r *Request) []Hit {
	var readingsBuf [goReadings]reading
	var seenBuf [usualMatches]sighting
	readings, _ := r.readings(readingsBuf[:0])
	// A route's name says nothing of where ".." leads.
	trustName := len(readings) == 1 || !climbs(readings)
	for _, v := range readings {
		seen := p.find(seenBuf[:0], v, name, r)
		exact := len(seen)
		seen = p.find(seen, v.withoutFinalSlash(), name, r)
		for _, s := range seen {
			for _, scope := range p.set.patterns[s.leaf.pattern].scopes {
				if !p.exceptsPath(scope, s.leaf.Template, seen[:exact]) && (!trustName || !p.exceptsRoute(scope, s.leaf.Template, name)) {
					hits = merge(hits, Hit{Scope: scope, sighting: s})
				}
			}
		}
		for _, id := range name.patterns {
			for _, scope := range p.set.patterns[id].scopes {
				if !p.set.Excepts(scope, name) && !p.exceptsPath(scope, p.templates[id], seen[:exact]) {
					hits = merge(hits, Hit{Scope: scope, ByName: true})
				}
			}
		}
	}
	return hits
}

// merge keeps the hits in order, with one for each scope.
func merge(hits []Hit, h Hit) []Hit {
	at := len(hits)
	for at > 0 && hits[at-1].Scope >= h.Scope {
		at--
	}
	switch {
	case at == len(hits):
		return append(hits, h)
	case hits[at].Scope != h.Scope:
		hits = append(hits, Hit{})
		copy(hits[at+1:], hits[at:])
		hits[at] = h
	case h.ByName:
		hits[at].ByName = true
	case hits[at].leaf == nil:
		hits[at].sighting = h.sighting
	}
	return hits
}

// withoutFinalSlash is how many servers take "/login/". It leaves other paths empty.
func (v reading) withoutFinalSlash() reading {
	return reading{cutFinalSlash(v.path), cutFinalSlash(v.sent)}
}

func cutFinalSlash(path string) string {
	if bare, ok := strings.CutSuffix(path, "/"); ok {
		return bare
	}
	return ""
}

// find appends the templates that match a reading.
func (p *Paths) find(seen []sighting, v reading, name Name, r *Request) []sighting {
	var buf [usualMatches]*trie
	for _, path := range [...]string{v.path, v.sent} {
		if path == "" {
			continue
		}
		for _, node := range p.trie.find(buf[:0], p.fold(path)) {
			for _, number := range node.values {
				l := p.leaves[number]
				if l.allows(r.Method, r.Host) && (!l.subtree || p.seesBelow(l, name, r)) && (!l.verify || l.expression().MatchString(path)) {
					seen = append(seen, sighting{l, path})
				}
			}
		}
	}
	return seen
}

// seesBelow reports whether a pattern such as "/files/" may be the route that a
// ServeMux out of sight will choose. One in sight has said so by the route's name.
func (p *Paths) seesBelow(l *leaf, name Name, r *Request) bool {
	return r.Routing == rule.Hidden || r.Routing == rule.Mounted && !strings.HasPrefix(p.pathOf(name), p.templates[l.pattern].path)
}

// pathOf returns the path in a route's name.
func (p *Paths) pathOf(name Name) string {
	route := strings.TrimPrefix(name.text, p.prefix)
	return route[max(0, strings.IndexByte(route, '/')):]
}

// exceptsPath reports whether an exception of a scope is among the templates seen.
func (p *Paths) exceptsPath(scope int, own *Template, seen []sighting) bool {
	if len(p.set.except[scope]) == 0 {
		return false
	}
	return slices.ContainsFunc(seen, func(s sighting) bool {
		id := s.leaf.pattern
		return slices.Contains(p.set.except[scope], id) && !s.leaf.bare && (!s.leaf.subtree || !swallows(p.templates[id].path, own))
	})
}

func (p *Paths) exceptsRoute(scope int, own *Template, name Name) bool {
	return len(p.set.except[scope]) > 0 && p.set.Excepts(scope, name) && !swallows(p.pathOf(name), own)
}

// swallows reports whether a subtree holds all that a template matches. An
// exception "/admin/" to a rule on "/admin/*" can only mean that one path.
func swallows(subtree string, t *Template) bool {
	return t != nil && strings.HasSuffix(subtree, "/") && strings.HasPrefix(t.path, subtree)
}

// OnPath returns the hit for another request of its [Class], which has a path with no
// final slash and was not stripped.
func (h *Hit) OnPath(path string) Hit {
	other := *h
	other.path = path
	return other
}

// Values returns what a wildcard of the hit's template stands for: one value, or
// several if the request's readings differ on it.
func (h *Hit) Values(name string, r *Request) (one string, several []string) {
	var buf [goReadings]reading
	readings, _ := r.readings(buf[:0])
	one = h.leaf.value(name, h.path)
	if len(readings) == 1 {
		return one, nil
	}
	several = []string{strings.ReplaceAll(one, escapedSlash, "/")}
	for _, v := range readings {
		bare := v.withoutFinalSlash()
		for _, path := range [...]string{v.path, v.sent, bare.path, bare.sent} {
			value := strings.ReplaceAll(h.leaf.search(name, path), escapedSlash, "/")
			if value != "" && !slices.Contains(several, value) {
				several = append(several, value)
			}
		}
	}
	return several[0], several
}

// Value returns what a wildcard of a router's pattern stands for in a request that
// the router matched to it, or "".
func (t *Template) Value(name string, r *Request) string {
	var buf [goReadings]reading
	readings, _ := r.readings(buf[:0])
	if r.RawPath == "" {
		return t.value(name, readings[0].path)
	}
	return strings.ReplaceAll(t.value(name, readings[0].path), escapedSlash, "/")
}
