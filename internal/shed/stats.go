package shed

import (
	"math"
	"time"
)

// confidence is the number of standard errors that counts as proof.
const confidence = 3

func seconds(nanoseconds int64) float64  { return float64(nanoseconds) / float64(time.Second) }
func nanoseconds(seconds float64) int64  { return int64(seconds * float64(time.Second)) }
func clamp(x, low, high float64) float64 { return min(max(x, low), high) }

// moments sums samples, for their mean and its precision. The zero value is empty.
type moments struct{ count, sum, squares float64 }

func (m *moments) add(x float64) { m.merge(moments{1, x, x * x}) }

// addRecent forgets old samples exponentially, so that about span of them count.
func (m *moments) addRecent(x, span float64) {
	if m.count >= span {
		m.fade((span - 1) / m.count)
	}
	m.add(x)
}

func (m *moments) fade(keep float64) { *m = moments{m.count * keep, m.sum * keep, m.squares * keep} }

func (m *moments) merge(other moments) {
	*m = moments{m.count + other.count, m.sum + other.sum, m.squares + other.squares}
}

func (m *moments) mean() float64 { return m.sum / max(math.SmallestNonzeroFloat64, m.count) }

func (m *moments) variance() float64 { return max(0, m.squares-m.sum*m.mean()) / max(1, m.count-1) }

// uncertainty is the square of the mean's standard error.
func (m *moments) uncertainty() float64 { return m.variance() / max(1, m.count) }

func (m *moments) stderr() float64 { return math.Sqrt(m.uncertainty()) }

// line sums weighted pairs, for a fit by least squares. The zero value is empty.
type line struct{ weight, x, y, xx, xy, yy float64 }

func (l *line) add(x, y, weight float64) {
	l.merge(line{weight, weight * x, weight * y, weight * x * x, weight * x * y, weight * y * y})
}

func (l *line) merge(o line) {
	*l = line{l.weight + o.weight, l.x + o.x, l.y + o.y, l.xx + o.xx, l.xy + o.xy, l.yy + o.yy}
}

func (l *line) fade(keep float64) {
	*l = line{l.weight * keep, l.x * keep, l.y * keep, l.xx * keep, l.xy * keep, l.yy * keep}
}

// shift adds a number to every x.
func (l *line) shift(by float64) {
	l.xx += 2*by*l.x + by*by*l.weight
	l.xy += by * l.y
	l.x += by * l.weight
}

// spread, products and total are the sums about the means: of x², of xy and of y².
func (l *line) spread() float64   { return max(0, l.xx-l.x*l.x/l.weight) }
func (l *line) products() float64 { return l.xy - l.x*l.y/l.weight }
func (l *line) total() float64    { return max(0, l.yy-l.y*l.y/l.weight) }

// slope is 0 if x does not vary, but for rounding.
func (l *line) slope() float64 {
	const rounding = 1e-9
	if l.spread() <= rounding*l.xx {
		return 0
	}
	return l.products() / l.spread()
}

// unexplained is the sum of the squares of the residuals.
func (l *line) unexplained() float64 { return max(0, l.total()-l.slope()*l.products()) }

// slopeError is the standard error of the slope, where each pair has a weight of 1.
func (l *line) slopeError() float64 {
	return math.Sqrt(l.unexplained() / max(1, l.weight-2) / max(math.SmallestNonzeroFloat64, l.spread()))
}

// correlation is 0 if either does not vary.
func (l *line) correlation() float64 {
	return l.products() / max(math.SmallestNonzeroFloat64, math.Sqrt(l.spread()*l.total()))
}

// ring keeps the latest values. The zero value is empty.
type ring[T any] struct {
	values []T
	added  int
}

func (r *ring[T]) add(value T, capacity int) {
	if len(r.values) < capacity {
		r.values = append(r.values, value)
	} else {
		r.values[r.added%capacity] = value
	}
	r.added++
}

// latest returns the value that was added so many before the last.
func (r *ring[T]) latest(before int) T { return r.values[(r.added-1-before)%len(r.values)] }

func (r *ring[T]) clear() { r.values, r.added = r.values[:0], 0 }

func oneIf(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
