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

// shifted returns the moments of the samples with a number added to each.
func (m *moments) shifted(by float64) moments {
	return moments{m.count, m.sum + by*m.count, m.squares + 2*by*m.sum + by*by*m.count}
}

func (m *moments) mean() float64 { return m.sum / max(math.SmallestNonzeroFloat64, m.count) }

func (m *moments) variance() float64 { return max(0, m.squares-m.sum*m.mean()) / max(1, m.count-1) }

// uncertainty is the square of the mean's standard error.
func (m *moments) uncertainty() float64 { return m.variance() / max(1, m.count) }

func (m *moments) stderr() float64 { return math.Sqrt(m.uncertainty()) }

// regression fits a line to pairs, by least squares. The zero value is empty.
type regression struct {
	x, y     moments
	products float64
}

func (r *regression) add(x, y float64) {
	r.x.add(x)
	r.y.add(y)
	r.products += x * y
}

func (r *regression) fade(keep float64) {
	r.x.fade(keep)
	r.y.fade(keep)
	r.products *= keep
}

func (r *regression) covariance() float64 {
	return (r.products - r.x.sum*r.y.mean()) / max(1, r.x.count-1)
}

// correlation is 0 if either does not vary.
func (r *regression) correlation() float64 {
	return r.covariance() / max(math.SmallestNonzeroFloat64, math.Sqrt(r.x.variance()*r.y.variance()))
}

// slope returns the slope and its standard error, given the variance of the errors in x.
// The error is infinite if x varies no more than by those.
func (r *regression) slope(noise float64) (slope, stderr float64) {
	spread := r.x.variance() - noise
	if spread <= 0 || r.x.count <= 2 {
		return 0, math.Inf(1)
	}
	slope = r.covariance() / spread
	unexplained := r.y.variance() * (1 - r.correlation()*r.correlation())
	return slope, math.Sqrt(max(0, unexplained)*r.x.variance()/(r.x.count-2)) / spread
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
