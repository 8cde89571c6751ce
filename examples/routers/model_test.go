package routers_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/gin-gonic/gin"
	"github.com/go-chi/chi/v5"
	"github.com/labstack/echo/v5"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/examples/routers"
	"github.com/weir-go/weir/internal/testkit/routetest"
)

func nothing(http.ResponseWriter, *http.Request) {}

func withColons(path string) string { return strings.ReplaceAll(path, "{name}", ":name") }

// chiGroups mounts a router for each group, with wrap around it.
func chiGroups(guard *weir.Guard, routes []routetest.Route, wrap func(chi.Router) http.Handler) http.Handler {
	r := chi.NewRouter()
	r.Use(routers.Chi(r, guard))
	for _, group := range routetest.Groups() {
		inner := chi.NewRouter()
		for _, route := range routes {
			if route.Group == group {
				inner.MethodFunc(route.Method, route.Rest, nothing)
			}
		}
		r.Mount(group, wrap(inner))
	}
	return r
}

func TestRequestsMeetTheRulesOfTheModel(t *testing.T) {
	for name, build := range map[string]func(*testing.T, *weir.Guard, []routetest.Route) http.Handler{
		"chi": func(_ *testing.T, guard *weir.Guard, routes []routetest.Route) http.Handler {
			return chiGroups(guard, routes, func(r chi.Router) http.Handler { return r })
		},
		"chi with hidden subrouters": func(_ *testing.T, guard *weir.Guard, routes []routetest.Route) http.Handler {
			return chiGroups(guard, routes, func(r chi.Router) http.Handler { return http.HandlerFunc(r.ServeHTTP) })
		},
		"gin": func(_ *testing.T, guard *weir.Guard, routes []routetest.Route) http.Handler {
			gin.SetMode(gin.TestMode)
			r := gin.New()
			r.Use(routers.Gin(guard))
			for _, route := range routes {
				r.Group(route.Group).Handle(route.Method, withColons(route.Rest), gin.WrapF(nothing))
			}
			return r
		},
		"echo": func(_ *testing.T, guard *weir.Guard, routes []routetest.Route) http.Handler {
			e := echo.New()
			e.Use(routers.Echo(guard))
			for _, route := range routes {
				e.Group(route.Group).Add(route.Method, withColons(route.Rest), echo.WrapHandler(http.HandlerFunc(nothing)))
			}
			return e
		},
	} {
		t.Run(name, func(t *testing.T) { routetest.Run(t, routetest.Arrangement{Build: build}) })
	}
}
