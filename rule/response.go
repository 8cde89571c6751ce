package rule

// The bounds of a [Response].
const (
	MaxBodyLength = 8 << 10
	// MaxHeadersLength bounds, in bytes, the names and values of all the headers.
	MaxHeadersLength = 2 << 10
	MaxHeaders       = 32
	MaxOrigins       = 100
)

// Response is how an HTTP server answers a refusal. It is plain data, and a field that is
// zero leaves that part as it would be.
//
// The body and the headers' values may hold ${status}, ${status_text}, ${reason},
// ${retry_after}, ${retry_at}, ${limit} and ${remaining}. "$${" stands for "${".
type Response struct {
	// Status is from 400 to 599.
	Status int `json:"status,omitempty"`
	// Body is sent as JSON if it is JSON, and otherwise as plain text, unless Headers has
	// a Content-Type.
	Body string `json:"body,omitempty"`
	// Headers replace any of the same name. An empty value removes one.
	Headers map[string]string `json:"headers,omitempty"`
	// AllowOrigins lists the origins whose scripts may read the response, under CORS: such as
	// "https://app.example.com", "https://*.example.com" or "*".
	AllowOrigins []string `json:"allow_origins,omitempty"`
}

// Refuser is a [Rule] that can refuse calls.
type Refuser interface {
	// Response returns nil if the rule has none of its own.
	Response() *Response
}
