package fleet

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/weir-go/weir/cluster/driver"
	"github.com/weir-go/weir/hotspot"
	"github.com/weir-go/weir/internal/field"
	"github.com/weir-go/weir/internal/keytable"
	"github.com/weir-go/weir/internal/ledger"
	"github.com/weir-go/weir/internal/meter/compile"
	"github.com/weir-go/weir/rule"
)

// The bytes of SHA-256 that name a rule, and a key under it.
const ruleDigestSize, keyDigestSize = 9, 16

// tagSize is the length of a rule's digest in base64, and a colon.
const tagSize = ruleDigestSize/3*4 + 1

// Limiter enforces one cluster rule, over all its resources. Beside what the
// store has, it keeps the instance's share of up to MaxKeys keys in a [ledger.Ledger].
// It is safe for concurrent use. Make one with [Node.NewLimiter].
type Limiter struct {
	node    *Node
	terms   atomic.Pointer[terms]
	ledger  *ledger.Ledger
	hottest *keytable.Table // holds no keys; nil for a flow rule
	share   atomic.Pointer[share]
	// ready says that the share counts the instances that got the rule at about the same time.
	ready  atomic.Bool
	remote remoteSlots
	// bans is set once the rule has had BanFor. Its limiter is unshared: each instance
	// holds a ban whole.
	bans        atomic.Pointer[Resource]
	bansStarted atomic.Uint64
	unshared    bool

	mu        sync.Mutex
	addedAt   int64
	announced bool // see [Node.Announce]
}

// terms is a rule, compiled. It is immutable.
type terms struct {
	rule             hotspot.Rule
	tag              string // starts the rule's keys
	base             driver.Limit
	highestPassed    int
	overrides, plans map[string]driver.Limit
	form             keytable.Form
	ranges           keytable.Ranges[driver.Limit]
}

// NewLimiter returns a limiter for a valid rule with a Cluster mode. A flow
// rule is one without a Param. It leaves the rule's scope, MaxWait, PerCall and
// SkipMissing to its caller.
func (n *Node) NewLimiter(r hotspot.Rule) *Limiter { return n.newLimiter(r, false) }

func (n *Node) newLimiter(r hotspot.Rule, unshared bool) *Limiter {
	l := &Limiter{node: n, unshared: unshared, ledger: ledger.NewShare(hotspot.DefaultMaxKeys)}
	if r.Param != "" {
		l.hottest = keytable.New(keytable.Rule{Param: r.Param, MoreParams: r.MoreParams, IPv6Prefix: r.IPv6Prefix, Spec: r.Spec}, n.Now())
	}
	l.Update(r)
	if r.Shared {
		l.watch(sha256.Sum256(nil))
	} else if !strings.Contains(r.Resource, "*") {
		l.watch(sha256.Sum256([]byte(r.Resource)))
	}
	return l
}

// Update changes the rule, but not its Param or mode. It keeps what was used,
// unless the algorithm or the period changes: while a fleet runs both versions,
// one key could not serve them.
func (l *Limiter) Update(r hotspot.Rule) {
	id := r.ID()
	if r.Param == "" {
		id = field.ID(r.Scope, rule.KindFlow, compile.Shape(r.Spec))
	}
	form := keytable.Rule(r).Form()
	t := &terms{
		rule: r, form: form, base: driver.LimitOf(r.Spec), overrides: map[string]driver.Limit{}, plans: map[string]driver.Limit{},
		highestPassed: keytable.HighestPassed(r.Spec),
		tag:           string(appendDigest(nil, ruleDigestSize, fmt.Appendf(nil, "%s\x00%s\x00%s", id, form.Name(), compile.Shape(r.Spec)))) + ":",
	}
	for value, limit := range r.Overrides {
		t.overrides[form.Group(value)] = driver.LimitOf(r.WithLimit(limit))
	}
	for plan, limit := range r.Limits {
		t.plans[plan] = driver.LimitOf(r.WithLimit(limit))
	}
	t.ranges = keytable.RangesOf(keytable.Rule(r), func(text string) driver.Limit { return t.overrides[text] }, func(text string) driver.Limit { return t.plans[text] })
	l.ledger.SetMaxKeys(field.Or(r.MaxKeys, hotspot.DefaultMaxKeys))
	l.updateBans(t)
	old := l.terms.Swap(t)
	if old == nil || old.tag != t.tag {
		l.add()
	}
	if old != nil && old.rule.BanFor > 0 && r.BanFor == 0 {
		l.liftBans()
	}
}

// add tells the fleet of a limit that is new to this instance.
func (l *Limiter) add() {
	n, now := l.node, l.node.Now()
	l.mu.Lock()
	l.addedAt, l.announced = now, false
	l.mu.Unlock()
	l.ready.Store(false)
	l.place(n.roster.Load(), now)
	track(&n.mu, n.limiters, l, true)
	track(&n.mu, n.unannounced, l, true)
	n.nextBeat()
}

// Close stops the upkeep of a limiter that is no longer needed. Calls in flight
// can still finish.
func (l *Limiter) Close() {
	track(&l.node.mu, l.node.limiters, l, false)
	track(&l.node.mu, l.node.unannounced, l, false)
	if bans := l.bans.Load(); bans != nil {
		bans.limiter.Close()
	}
}

// Stats describes what this instance has seen of a hotspot rule. It returns nil
// for a flow rule.
func (l *Limiter) Stats(now int64) *hotspot.Stats {
	if l.hottest == nil {
		return nil
	}
	return &hotspot.Stats{Keys: l.ledger.Len(), Hottest: hotspot.Stats(l.hottest.Stats(now)).Hottest}
}

// Hottest returns the table that counts the hottest keys, or nil for a flow rule.
func (l *Limiter) Hottest() *keytable.Table { return l.hottest }

// Resource returns the limiter's state for one resource. Give a Shared rule "".
func (l *Limiter) Resource(name string) *Resource {
	r := &Resource{limiter: l, node: l.node, digest: sha256.Sum256([]byte(name))}
	l.watch(r.digest)
	if l.hottest != nil {
		r.scope = l.hottest.Scope(name)
	}
	if l.terms.Load().rule.Cluster == rule.Leased {
		r.lease = &lease{Resource: r}
	}
	return r
}

func appendDigest(b []byte, size int, text []byte) []byte {
	sum := sha256.Sum256(text)
	return base64.RawURLEncoding.AppendEncode(b, sum[:size])
}

// key is part of the stored format: a change would make every fleet forget what
// it has used.
func (t *terms) key(resource *[sha256.Size]byte, k *keytable.Key) string {
	var key, text [sha256.Size + keytable.UsualLength]byte
	return string(appendDigest(append(key[:0], t.tag...), keyDigestSize, t.form.AppendKey(append(text[:0], resource[:]...), k)))
}

// limit returns the limit for a key, and whether anything but the lack
// of a plan and of a passed limit picked it.
func (t *terms) limit(k *keytable.Key) (driver.Limit, bool) {
	plan := k.Plan
	if len(t.overrides) > 0 {
		var text [keytable.UsualLength]byte
		if limit, ok := t.overrides[string(t.form.AppendKey(text[:0], k))]; ok {
			return limit, true
		}
	}
	if limit, ok := t.ranges.Override(k.Value); ok {
		return limit, true
	}
	if limit, ok := k.Passed.UpTo(t.highestPassed); ok {
		return driver.LimitOf(t.rule.WithLimit(limit)), true
	}
	if limit, ok := t.plans[plan]; ok {
		return limit, plan != ""
	}
	if limit, ok := t.ranges.Plan(plan); ok {
		return limit, true
	}
	return t.base, plan != "" || len(t.plans) == 0 && t.rule.LimitFrom == ""
}
