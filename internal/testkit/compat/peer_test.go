package compat

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"

	"github.com/stretchr/testify/assert"
)

// Each rule in limitsFile admits limit calls. These list their resources by mode.
const (
	limitsFile = "testdata/limits.yaml"
	limit      = 10
)

func exact() []string {
	return []string{
		"exact-token", "exact-warm", "exact-leaky", "exact-fixed", "exact-sliding", "exact-log", "exact-slots",
		"exact-named", "exact-each/a", "exact-shared/a",
		"keyed-token", "keyed-leaky", "keyed-fixed", "keyed-sliding", "keyed-log", "keyed-slots", "keyed-override", "keyed-plan",
	}
}

func leased() []string { return []string{"leased-token", "leased-fixed"} }

func split() []string {
	return []string{"split-token", "split-leaky", "split-fixed", "split-sliding", "split-log", "split-slots"}
}

// peer sends a request to an [Instance] of either commit. Its methods only
// assert, so that they can run under EventuallyWithT.
type peer func(*http.Request) *http.Response

func get(target string) *http.Request { return httptest.NewRequest(http.MethodGet, target, nil) }

func call(resource string) *http.Request { return get("/call?user=ann&plan=pro&resource=" + resource) }

func (p peer) send(r *http.Request) (status int, body []byte) {
	response := p(r)
	defer response.Body.Close()
	body, _ = io.ReadAll(response.Body) // a short body fails the caller's check
	return response.StatusCode, body
}

// admitted sends a request so many times, and counts the 200s.
func (p peer) admitted(t assert.TestingT, r *http.Request, times int) (n int) {
	for range times {
		status, body := p.send(r.Clone(r.Context()))
		assert.Contains(t, []int{http.StatusOK, http.StatusTooManyRequests}, status, "%s", body)
		if status == http.StatusOK {
			n++
		}
	}
	return n
}

func (p peer) decode(t assert.TestingT, target string, into any) {
	_, body := p.send(get(target))
	assert.NoError(t, json.Unmarshal(body, into), "%s", body)
}

// overview is part of the dashboard's /api/overview.
type overview struct {
	Instances []struct {
		ID, Problem string
		Sources     []struct{ Name, Version, Error string }
	}
	Resources struct{ Rows []row }
}

type row struct {
	Name            string
	Passed, Refused int
	InFlight        int `json:"in_flight"`
}

func (p peer) overview(t assert.TestingT, search string) (o overview) {
	p.decode(t, "/dashboard/api/overview?search="+search, &o)
	return o
}

// followed returns the revision that an instance reports, and any problem with it.
func (o overview) followed(id string) (text string) {
	for _, instance := range o.Instances {
		if instance.ID != id {
			continue
		}
		text = instance.Problem
		for _, source := range instance.Sources {
			if source.Name == "fleet" {
				text += source.Version + source.Error
			}
		}
	}
	return text
}
