package gateway

import (
	"net/http/httputil"

	"github.com/weir-go/weir/internal/clientaddr"
	"github.com/weir-go/weir/weirhttp"
)

const (
	xForwardedHost  = "X-Forwarded-Host"
	xForwardedProto = "X-Forwarded-Proto"
)

// setForwarded passes on what earlier proxies said of the client only if they are
// trusted. ReverseProxy has already dropped Forwarded and X-Forwarded-*.
func setForwarded(r *httputil.ProxyRequest, proxies clientaddr.Proxies) {
	// An upstream may believe these, and even a trusted balancer passes on a client's own.
	r.Out.Header.Del(weirhttp.PriorityHeader)
	r.Out.Header.Del(weirhttp.TimeoutHeader)
	if !proxies.Trusts(r.In.RemoteAddr) {
		delete(r.Out.Header, clientaddr.XRealIP)
		r.SetXForwarded()
		return
	}
	r.Out.Header[clientaddr.XForwardedFor] = r.In.Header[clientaddr.XForwardedFor]
	r.SetXForwarded()
	for _, name := range []string{xForwardedHost, xForwardedProto, clientaddr.Forwarded} {
		if values := r.In.Header[name]; values != nil {
			r.Out.Header[name] = values
		}
	}
}
