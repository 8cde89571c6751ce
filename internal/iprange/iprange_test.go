package iprange

import (
	"math/rand/v2"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTableAgreesWithAScan(t *testing.T) {
	for seed := range uint64(200) {
		rng := rand.New(rand.NewPCG(seed, 0))
		address := func() netip.Addr { // few enough that ranges nest
			var b [16]byte
			for _, at := range []int{0, 3, 7, 8, 15} {
				b[at] = []byte{0, 1, 255}[rng.IntN(3)]
			}
			if rng.IntN(2) == 0 {
				return netip.AddrFrom4([4]byte(b[:]))
			}
			return netip.AddrFrom16(b)
		}
		ranges := map[netip.Prefix]int{}
		for range rng.IntN(40) {
			addr := address()
			prefix := netip.PrefixFrom(addr, rng.IntN(addr.BitLen()+1)).Masked()
			ranges[prefix] = prefix.Bits()
		}
		table := NewTable(ranges)
		for range 50 {
			addr, want := address(), -1
			for prefix, bits := range ranges {
				if prefix.Contains(addr) {
					want = max(want, bits)
				}
			}
			got, found := table.Find(addr.String())
			require.Equal(t, [2]any{max(0, want), want >= 0}, [2]any{got, found}, "seed %d: %s in %v", seed, addr, ranges)
		}
	}
}

func FuzzPlainIPv4(f *testing.F) {
	for _, seed := range []string{"1.2.3.4", "255.255.255.255", "0.0.0.0", "256.1.1.1", "01.1.1.1", "1.1.1", "1.1.1.1.", "1..1.1", "1.1.1.1:80", "1.1.1.2550", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		addr, _ := netip.ParseAddr(text)
		got, ok := parsePlainIPv4(text)
		require.Equal(t, addr.Is4(), ok)
		if ok {
			require.Equal(t, numberOf(addr), got)
		}
	})
}
