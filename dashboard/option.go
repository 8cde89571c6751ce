package dashboard

import "net/http"

// Role is what a request may do. The zero value is Stranger.
type Role int

// The roles.
const (
	// Stranger gets only the empty page, which asks for a token. It sends the
	// token with each request as "Authorization: Bearer".
	Stranger Role = iota
	// Viewer sees statistics, and rules with their secrets masked.
	Viewer
	// Editor also changes rules, looks up keys and takes actions.
	Editor
)

// Option configures [Handler] or [Fleet].
type Option func(*config)

type config struct {
	title        string
	access       func(*http.Request) Role
	author       func(*http.Request) string
	editable     bool
	publicParams []string
}

func configure(title string, opts []Option) config {
	c := config{title: title, author: func(*http.Request) string { return "" }}
	for _, opt := range opts {
		opt(&c)
	}
	return c
}

func (c *config) role(r *http.Request) Role {
	switch {
	case c.access != nil:
		return c.access(r)
	case c.editable:
		return Editor
	}
	return Viewer
}

// WithEdits lets whoever reaches the page change rules and take actions. Requests from other
// sites' pages are still refused.
func WithEdits() Option { return func(c *config) { c.editable = true } }

// WithAccess gives each request a role, and wins over [WithEdits]. The function
// must be safe for concurrent use.
func WithAccess(role func(*http.Request) Role) Option {
	return func(c *config) { c.access, c.editable = role, true }
}

// WithAuthor names who makes each request, for the history of edits and actions. A
// name has at most [cluster.MaxAuthor] bytes. The function must be safe for
// concurrent use.
func WithAuthor(name func(*http.Request) string) Option {
	return func(c *config) { c.author = name }
}

// WithTitle names the service or the fleet at the top of the page.
func WithTitle(title string) Option { return func(c *config) { c.title = title } }

// WithPublicParams is [weir.WithPublicParams] for the rules that [Fleet] shows.
// [Handler] follows its guard instead.
func WithPublicParams(names ...string) Option {
	return func(c *config) { c.publicParams = append(c.publicParams, names...) }
}
