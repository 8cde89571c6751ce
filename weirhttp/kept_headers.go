package weirhttp

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/weir-go/weir/internal/clientaddr"
)

// maxAskedHeaders bounds the headers that are kept for other guards.
const maxAskedHeaders = 32

// keptHeaders names the headers that calls under a request are known to want. It is immutable.
type keptHeaders struct {
	params []string // of the middleware's guard
	asked  []string // headers that calls have wanted unforeseen, as on another guard
	names  []string // the headers of both
}

// headersToKeep returns canonical names. The caller must not change them.
func (c *config) headersToKeep() []string {
	kept, params := c.kept.Load(), c.guard.Params()
	if !slices.Equal(kept.params, params) {
		kept = c.setKept(params, kept.asked)
	}
	return kept.names
}

// learnHeaders may lose a name to another call, and then gets it the next time.
func (c *config) learnHeaders(names []string) {
	kept := c.kept.Load()
	if len(kept.asked) < maxAskedHeaders && !containsAll(kept.names, names) {
		c.setKept(kept.params, slices.Concat(kept.asked, names))
	}
}

func (c *config) setKept(params, asked []string) *keptHeaders {
	names := slices.Clone(asked)
	for _, param := range params {
		names = append(names, c.headersOf(param)...)
	}
	slices.Sort(names)
	kept := &keptHeaders{params: params, asked: asked, names: slices.Compact(names)}
	c.kept.Store(kept)
	return kept
}

// headersOf returns the headers that a built-in param is read from.
func (c *config) headersOf(param string) []string {
	from, key, _ := strings.Cut(param, ":")
	forwarded := cmp.Or(c.proxies.Header, clientaddr.XForwardedFor)
	switch {
	case c.params[param] != nil:
		return nil
	case param == clientaddr.Param && len(c.proxies.Ranges) > 0:
		return []string{forwarded}
	case param == clientaddr.UnverifiedParam:
		return []string{forwarded, clientaddr.XForwardedFor, clientaddr.Forwarded, clientaddr.XRealIP}
	case strings.EqualFold(from, "header"):
		return []string{http.CanonicalHeaderKey(key)}
	case strings.EqualFold(from, "cookie"):
		return []string{"Cookie"}
	}
	return nil
}

func containsAll(set, names []string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(set, name) })
}
