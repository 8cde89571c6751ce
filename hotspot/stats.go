package hotspot

// Stats describes the keys of one rule. It is plain data.
type Stats struct {
	// Keys counts those that are tracked, which may include recovered ones.
	Keys int `json:"keys"`
	// Evicted counts the keys that were forgotten before they had recovered.
	Evicted uint64 `json:"evicted"`
	// Hottest lists the most frequent recent values, hottest first.
	Hottest []Hot `json:"hottest,omitempty"`
}

// Hot is one of a rule's most frequent values. Its counts halve every ten
// seconds, and are estimates once a value is called more than 32 times a
// second. It is plain data.
type Hot = struct {
	// Value is abridged to 96 bytes.
	Value   string `json:"value"`
	Calls   uint64 `json:"calls"`
	Refused uint64 `json:"refused"`
}
