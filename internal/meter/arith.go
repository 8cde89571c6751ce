package meter

import "math/bits"

// ceiling is where debts and far-off times saturate. Several of them add up
// without overflow.
const ceiling = 1 << 60

// Scale returns n×to/from rounded up, for numbers of at least 0.
func Scale(n, to, from int) int64 { return mulDivUp(int64(n), int64(to), int64(from)) }

// Product returns a×b for numbers of at least 0, or a time too far off to wait for.
func Product(a, b int64) int64 { return min(ceiling, mulDiv(a, b, 1)) }

// Spacing returns how long a rate of limit in per takes to mint n.
func Spacing(n, limit, per int64) int64 { return min(ceiling, mulDiv(n, per, limit)) }

// Minted returns what a rate of limit in per mints in some time.
func Minted(time, limit, per int64) int64 { return min(ceiling, mulDiv(time, limit, per)) }

// mulDiv returns a×b/c rounded down, exactly, or 1<<62 when it is larger.
func mulDiv(a, b, c int64) int64 { return mulAddDiv(a, b, 0, c) }

// mulDivUp is mulDiv rounded up.
func mulDivUp(a, b, c int64) int64 { return mulAddDiv(a, b, c-1, c) }

func mulAddDiv(a, b, add, c int64) int64 {
	const most = 1 << 62
	hi, lo := bits.Mul64(uint64(a), uint64(b))
	lo, carry := bits.Add64(lo, uint64(add), 0)
	hi += carry
	if hi >= uint64(c) {
		return most
	}
	q, _ := bits.Div64(hi, lo, uint64(c))
	return int64(min(q, most))
}
