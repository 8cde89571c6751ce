package main

import (
	"encoding/json"
	"errors"
	"net/http"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/weirhttp"
)

// service is one replica.
type service struct {
	guard    *weir.Guard
	complete *weir.Func[prompt, completion]
	charge   *weir.Func[payment, receipt]
	trial    trial
}

func newService(l limits, p providers, opts ...weir.Option) (*service, error) {
	guard, err := weir.New(append(opts, weir.WithRules(shedding()), weir.WithRules(l.rules()...), weir.WithClassifier(classify))...)
	if err != nil {
		return nil, err
	}
	s := &service{guard: guard, complete: guardModel(guard, p.complete), charge: guardPayments(guard, p.charge)}
	guard.Subscribe(s.trial.observe, weir.EventRefusal)
	return s, nil
}

// classify keeps the customers' mistakes from counting as an outage.
func classify(_ string, err error) weir.Outcome {
	if errors.Is(err, errDeclined) {
		return weir.Success
	}
	return weir.Failure
}

// api sheds first, so that an overloaded replica spends nothing on
// authentication, and applies the quotas once it knows the tenant.
func (s *service) api() http.Handler {
	quotas := weirhttp.Middleware(s.guard, weirhttp.WithQuotaHeaders())
	paid := func(h http.HandlerFunc) http.Handler { return authenticate(quotas(h)) }

	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	mux.Handle("POST /login", weirhttp.Middleware(s.guard, weirhttp.WithParam("account", accountOf))(http.HandlerFunc(login)))
	mux.Handle("GET /v1/projects", paid(projects))
	mux.Handle("GET /v1/export", paid(projects))
	mux.Handle("POST /v1/chat", paid(s.chat))
	mux.Handle("POST /v1/payments", paid(s.pay))
	return weirhttp.Middleware(s.guard, weirhttp.WithPrefix("edge:"))(mux)
}

func projects(w http.ResponseWriter, _ *http.Request) { reply(w, []string{"website", "warehouse"}) }

func reply[T any](w http.ResponseWriter, body T) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(body) // it fails when the client has gone
}
