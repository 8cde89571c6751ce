package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/weir-go/weir/flow"
)

type fileYAML struct {
	Domain      string
	Descriptors []descriptorYAML
	Rest        rest `yaml:",inline"`
}

type descriptorYAML struct {
	Key, Value     string
	RateLimit      *limitYAML `yaml:"rate_limit"`
	Descriptors    []descriptorYAML
	ShadowMode     bool `yaml:"shadow_mode"`
	QuotaMode      bool `yaml:"quota_mode"`
	DetailedMetric bool `yaml:"detailed_metric"`
	ValueToMetric  bool `yaml:"value_to_metric"`
	ShareThreshold bool `yaml:"share_threshold"`
	Metadata       map[string]any
	Rest           rest `yaml:",inline"`
}

type limitYAML struct {
	RequestsPerUnit yaml.Node `yaml:"requests_per_unit"`
	Unit, Name      string
	Unlimited       bool
	Replaces        []replacedYAML
	// The original has neither of these.
	Algorithm flow.Algorithm
	Burst     yaml.Node
	Rest      rest `yaml:",inline"`
}

type replacedYAML struct {
	Name string
	Rest rest `yaml:",inline"`
}

// rest is the keys that have no meaning at their level.
type rest map[string]yaml.Node

// The original lets these stand at any level.
var originalKeys = []string{
	"domain", "descriptors", "key", "value", "rate_limit", "shadow_mode", "quota_mode", "detailed_metric", "value_to_metric",
	"share_threshold", "metadata", "unit", "requests_per_unit", "unlimited", "name", "replaces",
}

func (r reader) checkRest(keys rest) error {
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		line := keys[key].Line
		if !slices.Contains(originalKeys, key) {
			return fmt.Errorf("line %d: the key %.60q is unknown here", line, key)
		}
		r.warnf("line %d: %s does nothing at this level", line, key)
	}
	return nil
}

func (r reader) decode(data []byte) (file fileYAML, err error) {
	var document, second yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	err = decoder.Decode(&document)
	if errors.Is(err, io.EOF) {
		return file, nil
	}
	if err != nil {
		return file, err
	}
	if decoder.Decode(&second) == nil && len(second.Content) > 0 && second.Content[0].Kind == yaml.MappingNode {
		r.warnf("line %d: only a file's first document is read", second.Line)
	}
	r.dropRepeatedKeys(&document)
	if err := document.Decode(&file); err != nil {
		return file, err
	}
	return file, r.checkRest(file.Rest)
}

// dropRepeatedKeys lets the last value win, as it does in the original's YAML 1.1.
func (r reader) dropRepeatedKeys(n *yaml.Node) {
	for _, child := range n.Content {
		r.dropRepeatedKeys(child)
	}
	if n.Kind != yaml.MappingNode {
		return
	}
	var kept []*yaml.Node
	places := make(map[string]int, len(n.Content)/2)
	for pair := range slices.Chunk(n.Content, 2) {
		key := pair[0]
		if i, repeated := places[key.Value]; repeated {
			r.warnf("line %d: %.60q replaces the one on line %d", key.Line, key.Value, kept[i].Line)
			copy(kept[i:], pair)
			continue
		}
		places[key.Value], kept = len(kept), append(kept, pair...)
	}
	n.Content = kept
}

// wholeNumber returns 0 for a key that is left out. The library alone would cut 1.5 to 1.
func wholeNumber(key string, n *yaml.Node) (value uint32, err error) {
	if n.IsZero() || n.ShortTag() == "!!null" {
		return 0, nil
	}
	if n.ShortTag() != "!!int" || n.Decode(&value) != nil {
		return 0, fmt.Errorf("line %d: %s is %.60q, want a whole number from 0 to %d, without quotes", n.Line, key, n.Value, uint32(math.MaxUint32))
	}
	return value, nil
}
