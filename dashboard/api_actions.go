package dashboard

import (
	"errors"
	"slices"
	"time"

	"github.com/weir-go/weir/internal/action"
	"github.com/weir-go/weir/internal/jsonhttp"
)

// maxOrder bounds the body of a look-up or an action.
const maxOrder = 256 << 10

var errNoActionStore = errors.New("this store cannot carry actions: it is no cluster.ActionStore")

type actionRow struct {
	action.Action
	Text     string           `json:"text"`
	Problems []action.Problem `json:"problems"`
}

type actionList struct {
	Actions []actionRow     `json:"actions"`
	History []action.Record `json:"history"`
	// Instances counts those that take actions. Unreached lists those that do not.
	Instances int              `json:"instances"`
	Unreached []action.Problem `json:"unreached"`
	// Keys is the params of each kind of key that a rule has.
	Keys [][]string `json:"keys"`
}

// onCall serves a path that needs the desk.
func (s *site) onCall(serve func(request) (any, error)) func(request) (any, error) {
	return func(r request) (any, error) {
		if s.desk == nil {
			return nil, errNoActionStore
		}
		return serve(r)
	}
}

func (s *site) listActions(r request) (any, error) {
	if s.desk == nil {
		unreached := []action.Problem{{Instance: "every instance", Problem: errNoActionStore.Error()}}
		return actionList{Actions: []actionRow{}, History: []action.Record{}, Unreached: unreached, Keys: [][]string{}}, nil
	}
	state, err := s.desk.State(r.Context())
	if err != nil {
		return nil, err
	}
	reply := actionList{
		Actions: []actionRow{}, History: append([]action.Record{}, state.History...),
		Instances: len(state.Guards), Unreached: s.unreached(), Keys: s.board.KeyParams(),
	}
	for _, a := range slices.Backward(state.InForce(time.Now())) {
		reply.Actions = append(reply.Actions, actionRow{a, a.String(), append(state.Problems(a.ID), reply.Unreached...)})
	}
	return reply, nil
}

// unreached lists the instances that report to the dashboard, and take no actions.
func (s *site) unreached() []action.Problem {
	problems := []action.Problem{}
	if s.fleet == nil {
		return problems
	}
	for _, id := range s.board.WithoutActions() {
		problems = append(problems, action.Problem{Instance: id, Problem: "takes no actions: it runs an older release, or its store cannot carry them"})
	}
	return problems
}

func (s *site) complete(outcome action.Outcome, err error) (any, error) {
	outcome.Problems = append(outcome.Problems, s.unreached()...)
	return outcome, err
}

func (s *site) lookUp(r request) (any, error) {
	var subject action.Subject
	if err := jsonhttp.ReadStrictly(r.Request, maxOrder, &subject); err != nil {
		return nil, badRequest{err}
	}
	return s.complete(s.desk.Look(r.Context(), subject))
}

func (s *site) takeAction(r request) (any, error) {
	var order action.Order
	if err := jsonhttp.ReadStrictly(r.Request, maxOrder, &order); err != nil {
		return nil, badRequest{err}
	}
	return s.complete(s.desk.Take(r.Context(), r.by, order))
}

func (s *site) undoAction(r request) (any, error) {
	return s.complete(s.desk.Undo(r.Context(), r.by, r.query("id")))
}
