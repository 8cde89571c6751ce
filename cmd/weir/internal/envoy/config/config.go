// Package config reads the config files of envoyproxy/ratelimit, and finds the limit
// for a descriptor as that service does.
//
// A domain is a tree. A node's name is its key, or its key and value joined by "_"
// with no escaping. So (a_b, c) and (a, b_c) are one node and one counter, as they
// are in the original.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/weir-go/weir/cluster/driver"
	"github.com/weir-go/weir/cmd/weir/internal/envoy/rls"
	"github.com/weir-go/weir/flow"
)

const (
	maxDepth       = 32
	maxDescriptors = 200_000
)

// Config is every domain. It is immutable. Get one from [Parse].
type Config struct {
	// Limits is in the order of the files.
	Limits []*Limit
	// Warnings lists what the original accepts and ignores.
	Warnings []string

	domains     map[string]*Domain
	descriptors int
}

// Domain is one tree of descriptors. It is immutable.
type Domain struct {
	Name string
	root node
}

// Limit is one rate_limit. It is immutable.
type Limit struct {
	rls.Limit
	// Path is the domain and the name of each node, joined by dots.
	Path string
	// Index is its place in [Config.Limits].
	Index int
	// Rate is the limit for the engine. It is zero under Unlimited.
	Rate                               driver.Limit
	Unlimited, Shadow, Quota, Detailed bool
	Replaces                           []string
	Metadata                           *structpb.Struct
}

type node struct {
	name      string
	pieces    []string // of a name with a "*"
	children  map[string]*node
	wildcards []*node // among the children, in order
	limit     *Limit

	shareThreshold, valueToMetric bool
}

// Domain returns nil for an unknown one.
func (c *Config) Domain(name string) *Domain { return c.domains[name] }

// Empty reports whether there is no domain.
func (c *Config) Empty() bool { return len(c.domains) == 0 }

// Parse reads one domain from each file. With merge, several files may add to one.
func Parse(files []File, merge bool) (*Config, error) {
	c := &Config{domains: map[string]*Domain{}}
	for _, file := range files {
		r := reader{Config: c, file: file.Name}
		if err := r.add(file.Data, merge); err != nil {
			return nil, fmt.Errorf("%s: %w", file.Name, err)
		}
	}
	return c, nil
}

// reader adds one file to a config.
type reader struct {
	*Config
	file string
}

func (r reader) warnf(format string, args ...any) {
	r.Warnings = append(r.Warnings, r.file+": "+fmt.Sprintf(format, args...))
}

func (r reader) add(data []byte, merge bool) error {
	file, err := r.decode(data)
	if err != nil {
		return err
	}
	domain := r.domains[file.Domain]
	switch {
	case file.Domain == "":
		return errors.New("there is no domain, want one in each file")
	case domain == nil:
		domain = &Domain{Name: file.Domain}
		r.domains[file.Domain] = domain
	case !merge:
		return fmt.Errorf("domain %q is in another file too, want one file for it, or MERGE_DOMAIN_CONFIG=true", file.Domain)
	}
	return r.addChildren(&domain.root, file.Domain, file.Descriptors, 1)
}

func (r reader) addChildren(parent *node, parentPath string, list []descriptorYAML, depth int) error {
	if parent.children == nil && len(list) > 0 {
		parent.children = make(map[string]*node, len(list))
	}
	for i := range list {
		d := &list[i]
		name := d.Key
		if d.Value != "" {
			name += "_" + d.Value
		}
		path := parentPath + "." + name
		child, err := r.newNode(d, name, path)
		r.descriptors++
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", path, err)
		case d.Key == "":
			return fmt.Errorf("%s: descriptor %d has no key", parentPath, i+1)
		case parent.children[name] != nil:
			return fmt.Errorf("%s is there twice, want each key and value once at a level", path)
		case depth > maxDepth || r.descriptors > maxDescriptors:
			return fmt.Errorf("%s: want at most %d descriptors, in at most %d levels", path, maxDescriptors, maxDepth)
		}
		parent.children[name] = child
		if child.pieces != nil {
			parent.wildcards = append(parent.wildcards, child)
		}
		if err := r.addChildren(child, path, d.Descriptors, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func (r reader) newNode(d *descriptorYAML, name, path string) (n *node, err error) {
	if err := r.checkRest(d.Rest); err != nil {
		return nil, err
	}
	n = &node{name: name, shareThreshold: d.ShareThreshold, valueToMetric: d.ValueToMetric}
	if strings.Contains(name, "*") {
		n.pieces = strings.Split(name, "*")
	} else if d.ShareThreshold {
		return nil, errors.New("share_threshold is set, want a value with a * for it")
	}
	if d.RateLimit == nil {
		return n, nil
	}
	n.limit, err = r.newLimit(d, path)
	return n, err
}

func (r reader) newLimit(d *descriptorYAML, path string) (*Limit, error) {
	y := d.RateLimit
	if err := r.checkRest(y.Rest); err != nil {
		return nil, err
	}
	requests, err := wholeNumber("requests_per_unit", &y.RequestsPerUnit)
	if err != nil {
		return nil, err
	}
	l := &Limit{
		Limit: rls.Limit{RequestsPerUnit: requests, Unit: rls.UnitNamed(y.Unit), Name: y.Name},
		Path:  path, Index: len(r.Limits), Unlimited: y.Unlimited, Shadow: d.ShadowMode, Quota: d.QuotaMode, Detailed: d.DetailedMetric,
	}
	r.Limits = append(r.Limits, l)
	for _, replaced := range y.Replaces {
		if err := r.checkRest(replaced.Rest); err != nil {
			return nil, err
		}
		if replaced.Name == "" || replaced.Name == y.Name {
			return nil, fmt.Errorf("replaces has the name %q, want that of another limit", replaced.Name)
		}
		l.Replaces = append(l.Replaces, replaced.Name)
	}
	if d.Metadata != nil {
		l.Metadata, err = structpb.NewStruct(d.Metadata)
		if err != nil {
			return nil, fmt.Errorf("metadata has a value that JSON lacks, want it in quotes: %w", err)
		}
	}
	l.Rate, err = rateOf(y, &l.Limit)
	return l, err
}

func rateOf(y *limitYAML, l *rls.Limit) (driver.Limit, error) {
	algorithms := []flow.Algorithm{flow.FixedWindow, flow.SlidingWindow, flow.SlidingLog, flow.TokenBucket}
	algorithm := cmp.Or(y.Algorithm, flow.FixedWindow)
	switch {
	case y.Unlimited && (l.Unit != 0 || y.Algorithm != "" || !y.Burst.IsZero()):
		return driver.Limit{}, errors.New("unlimited is set, want no unit, algorithm or burst with it")
	case y.Unlimited:
		return driver.Limit{}, nil
	case l.Unit == 0:
		return driver.Limit{}, fmt.Errorf("unit is %q, want second, minute, hour, day, week, month or year", y.Unit)
	case !slices.Contains(algorithms, algorithm):
		return driver.Limit{}, fmt.Errorf("algorithm is %q, want one of %s", algorithm, algorithms)
	}
	spec := flow.Spec{Algorithm: algorithm, Limit: clamp(l.RequestsPerUnit), Per: l.Unit.Length()}
	if !y.Burst.IsZero() {
		burst, err := wholeNumber("burst", &y.Burst)
		if err != nil {
			return driver.Limit{}, err
		}
		spec.Burst = new(clamp(burst))
	}
	if faults := spec.Validate(); len(faults) > 0 {
		return driver.Limit{}, errors.New(faults[0].Field + " " + faults[0].Problem)
	}
	return driver.LimitOf(spec), nil
}

// clamp matters only where an int has 32 bits.
func clamp(n uint32) int { return int(min(int64(n), flow.MaxLimit)) }

// Override returns the limit that a request brings. It has no Path or Index.
func Override(o *rls.Override) (*Limit, error) {
	unit, times := o.Unit.Length(), time.Duration(max(1, o.UnitMultiplier))
	if unit == 0 {
		return nil, fmt.Errorf("a descriptor's limit has the unit %d, want SECOND, MINUTE, HOUR, DAY, MONTH or YEAR", o.Unit)
	}
	if times > rls.Year.Length()/unit {
		return nil, errors.New("a descriptor's limit has a period of over a year, want a lower unit_multiplier")
	}
	return &Limit{
		Limit: rls.Limit{RequestsPerUnit: o.RequestsPerUnit, Unit: o.Unit, UnitMultiplier: o.UnitMultiplier},
		Rate:  driver.LimitOf(flow.Spec{Algorithm: flow.FixedWindow, Limit: clamp(o.RequestsPerUnit), Per: unit * times}),
	}, nil
}

// String is a line of /rlconfig.
func (l *Limit) String() string {
	text := fmt.Sprintf("%s: unit=%s requests_per_unit=%d, shadow_mode: %t, quota_mode: %t", l.Path, l.Unit, l.RequestsPerUnit, l.Shadow, l.Quota)
	if !l.Unlimited && l.Rate.Algorithm != flow.FixedWindow {
		text += fmt.Sprintf(", algorithm: %s, burst: %d", l.Rate.Algorithm, l.Rate.Capacity)
	}
	return text
}
