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
}

// Problem returns why an action is not applied, or may not be, or else "".
func (s ActionStatus) Problem(id string) string {
	if s.Error != "" {
		return s.Error
	}
	return s.Problems[id]
}
