// Package response checks, merges and fills in the HTTP responses that rules give to refusals.
package response

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/textproto"

	"github.com/weir-go/weir/internal/words"
	"github.com/weir-go/weir/rule"
)

const contentType = "Content-Type"

// Of returns a rule's own response, or nil.
func Of(r rule.Rule) *rule.Response {
	if refuser, ok := r.(rule.Refuser); ok {
		return refuser.Response()
	}
	return nil
}

// Merge returns own with what it lacks from fallback, and with canonical names of headers.
// Either may be nil, and the result is if both are.
func Merge(own, fallback *rule.Response) *rule.Response {
	if own == nil && fallback == nil {
		return nil
	}
	merged := &rule.Response{Headers: map[string]string{}}
	for _, r := range []*rule.Response{fallback, own} {
		if r == nil {
			continue
		}
		merged.Status, merged.Body = cmp.Or(r.Status, merged.Status), cmp.Or(r.Body, merged.Body)
		for name, value := range r.Headers {
			merged.Headers[textproto.CanonicalMIMEHeaderKey(name)] = value
		}
		if r.AllowOrigins != nil {
			merged.AllowOrigins = r.AllowOrigins
		}
	}
	return merged
}

// Complete is [Merge] for a response that is to be sent, whose body needs a type.
func Complete(own, fallback *rule.Response) *rule.Response {
	r := Merge(own, fallback)
	if own != nil && own.Body != "" && fallback != nil && fallback.Body != "" && isJSON(own.Body) != isJSON(fallback.Body) {
		r.Headers[contentType] = Merge(own, nil).Headers[contentType] // the fallback's is for another format
	}
	switch {
	case r == nil || r.Body == "" || r.Headers[contentType] != "":
	case isJSON(r.Body):
		r.Headers[contentType] = "application/json"
	default:
		r.Headers[contentType] = "text/plain; charset=utf-8"
	}
	return r
}

func isJSON(body string) bool { return json.Valid([]byte(new(Facts).Fill(body))) }

// SetHeaders fills in and sets the headers of a complete response, with those of CORS.
func SetHeaders(h http.Header, r *http.Request, with *rule.Response, facts *Facts) {
	for name, value := range with.Headers {
		if value == "" {
			delete(h, name)
		} else {
			h[name] = []string{facts.Fill(value)}
		}
	}
	share(h, r, with)
}

// Describe says what a valid response sets, such as "status 503 and 2 headers".
func Describe(r *rule.Response) string {
	var c words.Clauses
	c.AddIf(r.Status != 0, "status %d", r.Status)
	c.AddIf(r.Body != "", "a body of %s", words.Count(len(r.Body), "byte"))
	c.AddIf(len(r.Headers) > 0, "%s", words.Count(len(r.Headers), "header"))
	c.AddIf(r.AllowOrigins != nil, "CORS headers for %s", words.Count(len(r.AllowOrigins), "origin"))
	return c.Join(", ")
}

// DescribeRule is a rule's Describe, with what it says of its refusals.
func DescribeRule(r rule.Rule) string {
	if own := Of(r); own != nil {
		return r.Describe() + "; refuse with " + Describe(own)
	}
	return r.Describe()
}
