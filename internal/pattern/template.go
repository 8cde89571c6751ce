package pattern

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
)

// Template is a pattern read as HTTP requests: "[METHOD ][HOST]/PATH". In the path
// "*" and "{name...}" match any text, "{name}" matches within one segment, "/:name" a
// whole one, and "{$}" matches nothing. "GET" also matches HEAD. It is safe for concurrent use.
type Template struct {
	method string // may have a "*"; "" for any
	host   string // "" for any
	path   string
	tokens []token
	// expression serves what the trie cannot: a partial segment, and a value that
	// is at no fixed place. Few patterns ever need it.
	expression func() *regexp.Regexp
}

// ParseTemplate returns nil for a pattern that cannot mean a request.
func ParseTemplate(pattern string) *Template { return parseTemplate(pattern, false) }

// ParseRoute returns the template of the path in a router's name for a route.
func ParseRoute(route string) *Template {
	_, path, _ := strings.Cut(route, "/")
	return ParseTemplate("/" + path)
}

func parseTemplate(pattern string, ignoreCase bool) *Template {
	t := new(Template)
	t.method, t.path = cutMethod(pattern)
	if slash := strings.IndexByte(t.path, '/'); slash > 0 && isHost(t.path[:slash]) {
		t.host, t.path = strings.ToLower(t.path[:slash]), t.path[slash:]
	}
	if t.path == "" || t.path[0] != '/' && t.path[0] != '*' {
		return nil
	}
	t.tokens = pathTokens(t.path)
	t.expression = sync.OnceValue(func() *regexp.Regexp { return compile(t.tokens, ignoreCase) })
	return t
}

// withPath returns the template with another path.
func (t *Template) withPath(path string, ignoreCase bool) *Template {
	other := parseTemplate(path, ignoreCase)
	other.method, other.host = t.method, t.host
	return other
}

func cutMethod(pattern string) (method, rest string) {
	head, rest, spaced := strings.Cut(pattern, " ")
	rest = strings.TrimLeft(rest, " \t")
	if spaced && head != "" && isMethod(strings.ReplaceAll(head, "*", "-")) {
		return head, rest
	}
	if method, ok := strings.CutSuffix(pattern, "*"); ok && slices.Contains(methods[:], method) {
		return method, "*"
	}
	return "", pattern
}

// isHost wants a dot, so that a name such as "db/query" is no request.
func isHost(s string) bool {
	return (s == "localhost" || strings.Contains(s, ".")) &&
		!strings.ContainsFunc(s, func(r rune) bool { return r != '.' && r != '-' && (r > 'z' || !isAlphanumeric(byte(r))) })
}

func pathTokens(text string) []token {
	var tokens []token
	start := 0 // of the literal so far
	for i := 0; i < len(text); i++ {
		wildcard, length := wildcardAt(text, i)
		if length == 0 {
			continue
		}
		if start < i {
			tokens = append(tokens, token{text: unescapeSegments(text[start:i])})
		}
		start = i + length
		if wildcard.kind == segment && (!strings.HasSuffix(text[:i], "/") || start < len(text) && text[start] != '/') {
			wildcard.kind = partial
		}
		if wildcard.kind != literal {
			tokens = append(tokens, wildcard)
		}
		i = start - 1
	}
	if start < len(text) {
		tokens = append(tokens, token{text: unescapeSegments(text[start:])})
	}
	return tokens
}

// wildcardAt returns the wildcard at an offset in a pattern and its length, or 0. It
// gives "{$}" as an empty literal.
func wildcardAt(pattern string, at int) (wildcard token, length int) {
	text := pattern[at:]
	if text[0] == ':' && strings.HasSuffix(pattern[:at], "/") {
		name, _, _ := strings.Cut(text[1:], "/")
		if name == "" || strings.ContainsFunc(name, func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
			return token{}, 0
		}
		return token{segment, name}, len(":") + len(name)
	}
	if text[0] == '*' {
		return token{kind: star}, 1
	}
	if text[0] != '{' {
		return token{}, 0
	}
	inner, _, closed := strings.Cut(text[1:], "}")
	name, rest := strings.CutSuffix(inner, "...")
	length = len(inner) + len("{}")
	switch {
	case closed && inner == "$":
		return token{}, length
	case !closed || name == "" || strings.ContainsAny(name, "{/:*$ "):
		return token{}, 0
	case rest:
		return token{star, name}, length
	}
	return token{segment, name}, length
}

// compile gives each wildcard a group.
func compile(tokens []token, ignoreCase bool) *regexp.Regexp {
	expression := []byte(`(?s)^`)
	if ignoreCase {
		expression = []byte(`(?si)^`)
	}
	for _, tok := range tokens {
		switch tok.kind {
		case literal:
			// A regexp reads each invalid byte of a text as U+FFFD, and so does []rune.
			expression = append(expression, regexp.QuoteMeta(string([]rune(tok.text)))...)
		case star:
			expression = append(expression, `(.*)`...)
		default:
			expression = append(expression, `([^/]+)`...)
		}
	}
	return regexp.MustCompile(string(expression) + `$`)
}

func (t *Template) allows(method, host string) bool {
	if t.host != "" && t.host != host {
		return false
	}
	if t.method == "" || t.method == method {
		return true
	}
	if method == "HEAD" && t.allows("GET", host) {
		return true
	}
	if !IsWild(t.method) {
		return false
	}
	// It has only letters, "-" and "*", so it is a valid pattern.
	matches, _ := path.Match(t.method, method)
	return matches
}

// Wildcard returns "id" for the param "path:id" if a pattern has a wildcard of that name,
// and otherwise "".
func Wildcard(pattern, param string) string {
	part, name, _ := strings.Cut(param, ":")
	if !strings.EqualFold(part, "path") {
		return ""
	}
	for at := range len(pattern) {
		if wildcard, _ := wildcardAt(pattern, at); wildcard.text == name {
			return name
		}
	}
	return ""
}

// value returns a wildcard's value in a path that the template is known to match.
func (t *Template) value(name, path string) string {
	slashes := 0
	for i, tok := range t.tokens {
		isTail := tok.kind == star && i == len(t.tokens)-1 && i > 0 && strings.HasSuffix(t.tokens[i-1].text, "/")
		switch {
		case tok.kind == literal:
			slashes += strings.Count(tok.text, "/")
		case tok.kind != segment && !isTail:
			return t.search(name, path)
		case tok.text == name:
			for range slashes {
				_, path, _ = strings.Cut(path, "/")
			}
			if !isTail {
				path, _, _ = strings.Cut(path, "/")
			}
			return path
		}
	}
	return ""
}

// search returns a wildcard's value in any path, or "" if the template does not match.
func (t *Template) search(name, path string) string {
	groups := t.expression().FindStringSubmatch(path)
	for _, tok := range t.tokens {
		if tok.kind == literal || groups == nil {
			continue
		}
		groups = groups[1:]
		if tok.text == name {
			return groups[0]
		}
	}
	return ""
}

// isSubtree reports whether ServeMux would take the template for all that lies
// below it. The root is left out, as a rule on "/" hardly means every request.
func (t *Template) isSubtree() bool {
	return t.path != "/" && strings.HasSuffix(t.path, "/") && !IsWild(t.path)
}

// Example returns a request that the template matches, with no method or host if
// any will do. It reports false for a template with a "*".
func (t *Template) Example() (method, host, path string, ok bool) {
	for _, tok := range t.tokens {
		if tok.kind == literal {
			path += tok.text
		} else {
			path += "1"
		}
	}
	return t.method, t.host, path, !IsWild(t.method + t.path)
}

// specificity orders the templates that match one request. It counts their literal
// text, and a segment as half a byte of it. A method or a host breaks a tie.
func (t *Template) specificity() int {
	const literalWeight = 1 << 12 // half of it is more than a method and a host can have
	n := len(t.method) + len(t.host)
	for _, tok := range t.tokens {
		switch tok.kind {
		case literal:
			n += literalWeight * len(tok.text)
		case segment, partial:
			n += literalWeight / 2
		default:
		}
	}
	return n
}

// Flaw says why a pattern that looks like a route can match no request and no
// route, and how to mend it. It returns "" for any other.
func Flaw(pattern string) string {
	if strings.ContainsFunc(pattern, func(r rune) bool { return !unicode.IsPrint(r) && r != '\t' }) && strings.Contains(pattern, "/") {
		return "take out the invisible character, or write it as a percent-escape"
	}
	head, path, spaced := strings.Cut(pattern, " ")
	upper := strings.ToUpper(head)
	if spaced && strings.HasPrefix(path, "/") && head != upper && slices.Contains(methods[:], upper) {
		return "write the method in upper case"
	}
	if method, path, _ := strings.Cut(pattern, "/"); path != "" && slices.Contains(methods[:], strings.TrimSuffix(method, ":")) {
		return "put a space between the method and the path"
	}
	t := ParseTemplate(pattern)
	switch {
	case t == nil || t.path[0] != '/':
		return ""
	case t.path != strings.TrimSpace(t.path):
		return "take the space off its end"
	case strings.Contains(t.path, "?") && !strings.Contains(t.path, "{"): // chi has regexps in braces
		return `leave out the query, which a rule reads with the param "query:NAME"`
	case clean(t.path) != t.path && !strings.Contains(t.path, "://"):
		return `write the path without "//", "." or ".."`
	}
	return ""
}
