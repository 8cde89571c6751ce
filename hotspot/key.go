package hotspot

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/weir-go/weir/internal/field"
	"github.com/weir-go/weir/internal/iprange"
	"github.com/weir-go/weir/internal/keytable"
)

// An IPv6 prefix that is any shorter would hold whole countries.
const minIPv6Prefix, maxIPv6Prefix = 16, 128

// JoinKey writes a key of several params, as an override or an event has it:
// "203.0.113.9,alice". It puts a backslash before each comma and backslash in a value.
func JoinKey(values ...string) string { return keytable.Join(values...) }

func (r Rule) form() *keytable.Form { return new(keytable.Rule(r).Form()) }

func (r Rule) checkKey(f *field.Faults) {
	params := append([]string{r.Param}, r.MoreParams...)
	if len(params) > keytable.MaxParams {
		f.Add("param", fmt.Sprintf("has %d params, want at most %d", len(params), keytable.MaxParams))
		return
	}
	for i, param := range params {
		f.Param("param", param)
		if slices.Contains(params[:i], param) {
			f.Add("param", fmt.Sprintf("has %.40q twice, want each once", param))
		}
	}
	f.Int("ipv6_prefix", r.IPv6Prefix, minIPv6Prefix, maxIPv6Prefix)
	if r.IPv6Prefix != nil && !slices.Contains(params, keytable.AddressParam) {
		f.Add("ipv6_prefix", "is set, want it only on a rule whose key has the param ip")
	}
}

// checkOverrides refuses what no key would match. It quotes only addresses, as other
// values can be secrets.
func (r Rule) checkOverrides(f *field.Faults) {
	form := r.form()
	address := slices.Index(form.Params, keytable.AddressParam)
	if !form.Joins() {
		checkRanges(f, "overrides", r.Param, r.Overrides)
	}
	if !form.Joins() && address < 0 {
		return
	}
	limits := make(map[string]int)
	for _, text := range slices.Sorted(maps.Keys(r.Overrides)) {
		values, ok := form.Split(text)
		if !ok {
			f.Add("overrides", fmt.Sprintf(`has a key that is not %d values with commas between them, want it as %q, with \, and \\ for those characters`, len(form.Params), form.Name()))
			return
		}
		if address < 0 {
			continue
		}
		if problem := addressProblem(form, values[address]); problem != "" {
			f.Add("overrides", problem)
		}
		key := form.Group(text)
		if other, seen := limits[key]; seen && other != r.Overrides[text] {
			f.Add("overrides", fmt.Sprintf("has two limits for the addresses around %.60q, want one: they share a key", values[address]))
		}
		limits[key] = r.Overrides[text]
	}
}

func addressProblem(form *keytable.Form, value string) string {
	prefix, isRange := iprange.Parse(value)
	isRange = isRange && strings.Contains(value, "/")
	switch key := form.Owner(prefix.Addr()); {
	case strings.Contains(value, "*"):
		return fmt.Sprintf("has %.60q, want an address or a CIDR range: a key has no wildcards", value)
	case !isRange:
	case form.Joins() && (key.String() != value || key.IsSingleIP()):
		return fmt.Sprintf("has the range %s in a key of several params, want an address: for a range, use limit_by: ip", value)
	case key.Addr().Is6() && prefix.Bits() > key.Bits():
		return fmt.Sprintf("has the range %s, want a /%d or wider: all the addresses of one share a key", value, key.Bits())
	}
	return ""
}

// checkRanges refuses a mistyped range, and two limits for one. Under LimitBy, "ip" must
// have nothing else.
func checkRanges(f *field.Faults, name, param string, limits map[string]int) {
	ranges := make(map[netip.Prefix]int)
	for _, text := range slices.Sorted(maps.Keys(limits)) {
		isPlan := param == keytable.AddressParam && name == "limits"
		if !isPlan && !iprange.Resembles(text) {
			continue
		}
		prefix, ok := iprange.Parse(text)
		other, seen := ranges[prefix]
		switch {
		case !ok && param == keytable.AddressParam:
			f.Add(name, fmt.Sprintf("has %.60q, want an address or a CIDR range such as 10.0.0.0/8", text))
		case ok && seen && other != limits[text]:
			f.Add(name, fmt.Sprintf("has two limits for %s, want one", prefix))
		}
		ranges[prefix] = limits[text]
	}
}
