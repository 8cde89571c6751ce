package dashboard

import (
	"bytes"
	"embed"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/weir-go/weir/internal/jsonhttp"
	"github.com/weir-go/weir/rulefile"
)

//go:embed assets
var assets embed.FS

// Trusted Types make the browser refuse to turn any string into markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// handler routes by the end of the path, as the start is the user's prefix.
func (s *site) handler() http.Handler {
	api, origins := s.api(), http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "no-referrer")
		w.Header().Set("Cache-Control", "no-cache")
		dir, name := path.Split(r.URL.Path)
		switch parent := path.Base(dir); {
		case origins.Check(r) != nil:
			jsonhttp.Fail(w, http.StatusForbidden, "a page of another site cannot change anything here")
		case parent == "api" && api[name] != nil:
			s.serveAPI(w, r, api[name])
		case r.Method != http.MethodGet && r.Method != http.MethodHead:
			jsonhttp.Fail(w, http.StatusNotFound, "the API has no such path")
		case parent == "assets" && name == "schema.json":
			http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(rulefile.Schema()))
		case parent == "assets" && path.Ext(name) != "":
			serveAsset(w, r, name)
		default:
			servePage(w, r)
		}
	})
}

func serveAsset(w http.ResponseWriter, r *http.Request, name string) {
	// The file server would otherwise redirect or refuse by the whole path.
	file := r.Clone(r.Context())
	file.URL.Path = "/file"
	http.ServeFileFS(w, file, assets, "assets/"+name)
}

// servePage needs the browser's own URL to end in a slash, since the page's
// links are relative.
func servePage(w http.ResponseWriter, r *http.Request) {
	asked, _, _ := strings.Cut(r.RequestURI, "?")
	if asked == "" {
		asked = r.URL.EscapedPath()
	}
	switch {
	case asked == "" || strings.HasSuffix(asked, "/"):
		serveAsset(w, r, "index.html")
	case r.URL.Path == "" || r.URL.Path == "/" || strings.Contains(r.Header.Get("Accept"), "text/html"):
		w.Header().Set("Location", "./"+path.Base(asked)+"/")
		w.WriteHeader(http.StatusFound)
	default:
		http.NotFound(w, r)
	}
}
