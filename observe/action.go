package observe

// ActionStatus says how a guard stands with operators' actions, such as a blocked key
// or a forced breaker. It is plain data.
type ActionStatus struct {
	// InForce counts the actions, applied or not.
	InForce int `json:"in_force"`
	// Problems says why each action that is not applied is not, by the action's ID.
	Problems map[string]string `json:"problems,omitempty"`
	// Error is why the guard cannot read the current actions. The last ones stay.
	Error string `json:"error,omitempty"`
	// Private says that only the guard's own dashboard can act on it.
	Private bool `json:"private,omitempty"`
}

// Problem returns why an action is not applied, or may not be, or else "".
func (s ActionStatus) Problem(id string) string {
	if s.Error != "" {
		return s.Error
	}
	return s.Problems[id]
}

// HotKey is one of a hotspot rule's most frequent values, as an operator needs it. Its
// counts are those of a [hotspot.Hot]. It is plain data.
type HotKey struct {
	// ID names the key in an action. It is empty for a value of over 16 KB.
	ID string `json:"id,omitempty"`
	// Value is abridged, and masked if it can be a secret.
	Value   string `json:"value"`
	Calls   uint64 `json:"calls"`
	Refused uint64 `json:"refused"`
	// Resources is up to four on which it is most frequent. It is empty if the rule does
	// not count by resource, as a shared one does not.
	Resources []HotResource `json:"resources,omitempty"`
}

// HotResource is a [HotKey]'s calls to one resource. It is plain data.
type HotResource struct {
	Name    string `json:"name"`
	Calls   uint64 `json:"calls"`
	Refused uint64 `json:"refused"`
}
