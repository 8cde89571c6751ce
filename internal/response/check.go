package response

import (
	"fmt"
	"maps"
	"net/textproto"
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/weir-go/weir/internal/field"
	"github.com/weir-go/weir/rule"
)

// A refusal must be an error: a proxy that asks about a request takes a 2xx for a yes.
const (
	lowestStatus  = 400
	highestStatus = 599
)

// The fields, as faults name them.
const (
	Field        = "refusal"
	statusField  = Field + ".status"
	bodyField    = Field + ".body"
	headersField = Field + ".headers"
	originsField = Field + ".allow_origins"
)

// Check adds the faults of a response, which may be nil.
func Check(f *field.Faults, r *rule.Response) {
	if r == nil {
		return
	}
	if Describe(r) == "" {
		f.Add(Field, "is empty, want a status, a body, headers or allow_origins")
	}
	if r.Status != 0 {
		f.Int(statusField, &r.Status, lowestStatus, highestStatus)
	}
	headers := Merge(r, nil).Headers
	checkBody(f, r.Body, headers[contentType])
	checkHeaders(f, r.Headers)
	checkOrigins(f, r.AllowOrigins, headers)
}

func checkBody(f *field.Faults, body, contentType string) {
	mediaType, _, _ := strings.Cut(strings.ToLower(contentType), ";")
	switch {
	case body == "":
	case len(body) > rule.MaxBodyLength:
		f.Add(bodyField, fmt.Sprintf("has %d bytes, want at most %d", len(body), rule.MaxBodyLength))
	case !utf8.ValidString(body):
		f.Add(bodyField, "is not UTF-8")
	case !checkPlaceholders(f, bodyField, body):
	case isJSON(body):
	case strings.HasSuffix(strings.TrimSpace(mediaType), "json"):
		f.Add(bodyField, "is not valid JSON, want what its Content-Type says")
	case contentType == "" && strings.HasPrefix(strings.TrimSpace(body), "{"):
		f.Add(bodyField, "begins as JSON and is not valid, want it mended, or a Content-Type that says what it is")
	}
}

func checkPlaceholders(f *field.Faults, name, text string) (valid bool) {
	_, unknown := new(Facts).fill(text)
	if unknown != "" {
		f.Add(name, fmt.Sprintf("has %.40q, want %s: write $${ for a plain ${", unknown, placeholders))
	}
	return unknown == ""
}

func checkHeaders(f *field.Faults, headers map[string]string) {
	size := 0
	for name, value := range headers {
		size += len(name) + len(value)
	}
	if len(headers) > rule.MaxHeaders || size > rule.MaxHeadersLength {
		f.Add(headersField, fmt.Sprintf("has %d of %d bytes in all, want at most %d of %d", len(headers), size, rule.MaxHeaders, rule.MaxHeadersLength))
		return
	}
	seen := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		canonical, value := textproto.CanonicalMIMEHeaderKey(name), headers[name]
		switch {
		case !field.IsToken(name):
			f.Add(headersField, fmt.Sprintf("has %.40q, want a header's name", name))
		case isServers(canonical):
			f.Add(headersField, fmt.Sprintf("has %q, want it left to the server", name))
		case seen[canonical]:
			f.Add(headersField, fmt.Sprintf("has %q in two spellings, want one", name))
		case strings.ContainsFunc(value, unicode.IsControl) || !utf8.ValidString(value):
			f.Add(headersField, fmt.Sprintf("has %q with a line break or a control character, want one line of text", name))
		default:
			checkPlaceholders(f, headersField, value)
		}
		seen[canonical] = true
	}
}

// isServers reports whether a header says how the response is framed.
func isServers(name string) bool {
	return slices.Contains([]string{"Connection", "Content-Encoding", "Content-Length", "Keep-Alive", "Te", "Trailer", "Transfer-Encoding", "Upgrade"}, name)
}

func checkOrigins(f *field.Faults, origins []string, headers map[string]string) {
	single := headers["Access-Control-Allow-Origin"]
	switch {
	case strings.ContainsAny(single, ", "):
		f.Add(headersField, "has several origins in Access-Control-Allow-Origin, which browsers refuse, want them in allow_origins")
	case single != "" && len(origins) > 0:
		f.Add(originsField, "is set beside the header Access-Control-Allow-Origin, want one of the two")
	case (single == "*" || slices.Contains(origins, "*")) && headers["Access-Control-Allow-Credentials"] == "true":
		f.Add(originsField, "has * beside Access-Control-Allow-Credentials, which browsers refuse, want the origins listed")
	case len(origins) > rule.MaxOrigins:
		f.Add(originsField, fmt.Sprintf("has %d entries, want at most %d", len(origins), rule.MaxOrigins))
		return
	}
	for _, origin := range origins {
		if origin != "*" && !isOrigin(strings.Replace(origin, "://*.", "://any.", 1)) {
			f.Add(originsField, fmt.Sprintf("has %.80q, want an origin as a browser sends it, such as https://app.example.com, or https://*.example.com or *", origin))
		}
	}
}

// isOrigin follows RFC 6454, section 6.2: lower case, no path and no default port.
func isOrigin(text string) bool {
	u, err := url.Parse(text)
	if err != nil || len(text) > rule.MaxNameLength || u.Scheme+"://"+u.Host != text {
		return false
	}
	isDefaultPort := u.Scheme == "http" && u.Port() == "80" || u.Scheme == "https" && u.Port() == "443"
	return u.Hostname() != "" && strings.Trim(u.Hostname(), hostCharacters+":") == "" && !isDefaultPort
}
