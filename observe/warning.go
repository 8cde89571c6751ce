package observe

import "time"

// Warning is a set-up that cannot do what it seems to. It is plain data.
type Warning struct {
	// Code names the kind of problem, such as "missing-param". It is a metric's label,
	// and does not change between releases.
	Code string `json:"code"`
	// Rule is the name of the rule that it is about, if there is one.
	Rule string `json:"rule,omitempty"`
	// Problem says what goes wrong, and Fix what to do. Each is a sentence with no
	// full stop, and never holds a param's value.
	Problem string `json:"problem"`
	Fix     string `json:"fix"`
	// Time is when the guard gave it.
	Time time.Time `json:"time,omitzero"`
}
