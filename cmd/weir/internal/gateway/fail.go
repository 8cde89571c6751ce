package gateway

import (
	"net/http"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/internal/response"
)

// fail answers a client with an error that is no refusal. It has the CORS headers of the
// default refusal, without which a browser would hide even its status from a script.
func (c *Config) fail(w http.ResponseWriter, r *http.Request, status int, problem string) {
	response.ShareError(w.Header(), r, c.Guard.Adopt(weir.BlockError{}).Response(), status)
	text := http.StatusText(status)
	if problem != "" {
		text += ": " + problem
	}
	http.Error(w, text, status)
}
