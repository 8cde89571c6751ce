package rule

// Reason says what refused a call, such as "flow". The zero value is none. A
// later release may add reasons, so answer a client by the [Class].
type Reason string

// The reasons.
const (
	ReasonFlow     Reason = "flow"
	ReasonHotspot  Reason = "hotspot"
	ReasonBreaker  Reason = "breaker"
	ReasonOverload Reason = "overload"
	ReasonAccess   Reason = "access"
	// ReasonCheck is a check of the program's own.
	ReasonCheck Reason = "check"
)

// String returns the reason's name, or "none".
func (r Reason) String() string {
	if r == "" {
		return "none"
	}
	return string(r)
}

// Class says what a refusal means to the caller. The zero value is no refusal.
type Class string

// The classes.
const (
	// ClassQuota says that the caller has used up its allowance: 429 over HTTP.
	ClassQuota Class = "quota"
	// ClassUnavailable says that the service cannot take the call now, through no
	// fault of the caller: 503.
	ClassUnavailable Class = "unavailable"
	// ClassDenied says that the caller may not make the call at all: 403.
	ClassDenied Class = "denied"
)

// Class returns the class that a refusal for this reason has, unless it states another.
func (r Reason) Class() Class {
	switch r {
	case ReasonFlow, ReasonHotspot:
		return ClassQuota
	case ReasonAccess:
		return ClassDenied
	}
	return ClassUnavailable
}
