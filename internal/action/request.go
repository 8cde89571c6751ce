package action

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/driver"
	"github.com/weir-go/weir/internal/words"
	"github.com/weir-go/weir/observe"
)

const (
	// statusMailbox holds the status of each live guard.
	statusMailbox = "status"
	// rosterMailbox holds an older one for longer, to name a guard that is cut off.
	rosterMailbox = "roster"
)

func answersTo(request string) string { return "answers-" + request }

// newID is short enough to type.
func newID() string {
	const length = 10
	return strings.ToLower(rand.Text()[:length])
}

// post sends a value as JSON.
func post[T Request | Answer | Status](ctx context.Context, store cluster.ActionStore, m driver.Message, value T) (err error) {
	m.Data, err = json.Marshal(value)
	if err != nil {
		return err
	}
	return store.Post(ctx, m)
}

// receive returns a mailbox's values by sender. It leaves out what it cannot read.
func receive[T Request | Answer | Status](ctx context.Context, store cluster.ActionStore, mailbox string) (map[string]T, error) {
	messages, err := store.Messages(ctx, mailbox)
	values := make(map[string]T, len(messages))
	for _, m := range messages {
		var value T
		if json.Unmarshal(m.Data, &value) == nil {
			values[m.From] = value
		}
	}
	return values, err
}

// Status is what a guard says of the actions in force.
type Status = observe.ActionStatus

// Subject is what an operator names. It is plain data.
type Subject struct {
	// Rule may be empty in a look-up, for every rule that has such a key.
	Rule string `json:"rule,omitempty"`
	// Resource is a breaker's. For a look-up or a reset it narrows a rule with a pattern.
	Resource string `json:"resource,omitempty"`
	// A key is given by its Params, or by its ID if its value is not known.
	Params map[string]string `json:"params,omitempty"`
	Key    KeyID             `json:"key,omitzero"`
}

// Verb says what a [Request] wants.
type Verb string

// The verbs.
const (
	// VerbLook reads a key.
	VerbLook Verb = "look"
	// VerbReset reads a key, and then resets it.
	VerbReset Verb = "reset"
	// VerbCheck asks whether an action could be applied, and for its key.
	VerbCheck Verb = "check"
	// VerbSync asks for the status once the current list is applied.
	VerbSync Verb = "sync"
)

// Request goes to every guard. It is plain data.
type Request struct {
	Verb Verb `json:"verb"`
	Subject
	// Kind and Limit are those of the action to check.
	Kind  Kind `json:"kind,omitempty"`
	Limit *int `json:"limit,omitempty"`
	// Reset is the ID that a reset will have in the list.
	Reset string `json:"reset,omitempty"`
}

// Answer is one guard's. It is plain data.
type Answer struct {
	Findings []Finding `json:"findings,omitempty"`
	// Unknown is set if the guard has nothing by the name, and Mistake if the request
	// is wrong in another way.
	Unknown *Unknown `json:"unknown,omitempty"`
	Mistake Mistake  `json:"mistake,omitempty"`
	Status  Status   `json:"status"`
}

func (a Answer) understood() bool { return a.Unknown == nil && a.Mistake == "" }

// Mistake is an error in what an operator asked for. Nothing was changed.
type Mistake string

func (m Mistake) Error() string { return string(m) }

// Mistakef formats a [Mistake].
func Mistakef(format string, args ...any) error { return Mistake(fmt.Sprintf(format, args...)) }

// Unknown is a name that a guard does not have. Make one with [NewUnknown].
type Unknown struct {
	// What precedes the name in an error, as "no rule is named" does.
	What string `json:"what"`
	Name string `json:"name"`
	// Others is the guard's names that are most like it.
	Others []string `json:"others,omitempty"`
}

// NewUnknown keeps those of a guard's names that are worth suggesting.
func NewUnknown(what, name string, names []string) *Unknown {
	const most = 50
	if alike := words.Alike(name, names); len(alike) > 0 {
		names = alike
	}
	return &Unknown{what, name, names[:min(len(names), most)]}
}

func (u *Unknown) Error() string {
	return fmt.Sprintf("%s %.200q%s", u.What, u.Name, words.Suggest(u.Name, u.Others))
}

// Finding is one key under one rule. It is plain data.
type Finding struct {
	Rule string `json:"rule"`
	Key  Key    `json:"key,omitzero"`
	// Limits says that the rule is a limit, so the key can be reset.
	Limits bool    `json:"limits,omitempty"`
	Usage  []Usage `json:"usage"`
	// Refused counts the key's refusals for as long as it has been remembered.
	// Refusals is the last few, newest first.
	Refused  uint64    `json:"refused"`
	Refusals []Refusal `json:"refusals"`
	// Problem is why some of the usage could not be read or reset.
	Problem string `json:"problem,omitempty"`
}

// Usage is what a key has used on one resource. It is plain data.
type Usage struct {
	// Resource is empty under a shared rule.
	Resource string `json:"resource,omitempty"`
	// Local says that each instance has a count of its own. A desk then sets Instance.
	Local    bool   `json:"local,omitempty"`
	Instance string `json:"instance,omitempty"`

	Limit int `json:"limit"`
	// Per is the period as in a rules file, or empty for concurrency.
	Per       string `json:"per,omitempty"`
	Used      int    `json:"used"`
	Remaining int    `json:"remaining"`
	// Reset is the time until nothing is used.
	Reset float64 `json:"reset_seconds"`
	// Banned is what is left of a ban under the rule's BanFor.
	Banned float64 `json:"banned_seconds,omitempty"`
}

// Refusal is the refusals of one key on one resource within a second. It is plain data.
type Refusal struct {
	Time     time.Time `json:"time"`
	Resource string    `json:"resource"`
	Calls    uint64    `json:"calls"`
	Shadow   bool      `json:"shadow,omitempty"`
	Instance string    `json:"instance,omitempty"`
}
