package meter

const (
	pageSize      = 256
	firstPageSize = 2
)

// entries is a double-ended queue. It grows a page at a time, so no push copies
// more than 4 KB of entries, and it reuses its pages, so a steady log does not
// allocate. A nil one is empty.
type entries struct {
	pages   [][]entry // all of pageSize, unless there is only one
	head, n int
}

func (q *entries) len() int {
	if q == nil {
		return 0
	}
	return q.n
}

func (q *entries) at(i int) *entry {
	i += q.head
	return &q.pages[uint(i)/pageSize][uint(i)%pageSize]
}

// hasRoom reports whether a push would stay on the newest entry's page.
func (q *entries) hasRoom() bool {
	if q == nil || len(q.pages) == 0 {
		return false
	}
	end := q.head + q.n
	return end%pageSize != 0 && (len(q.pages) > 1 || end < len(q.pages[0]))
}

func (q *entries) push(e entry) {
	switch end := q.head + q.n; {
	case len(q.pages) == 0:
		q.pages = [][]entry{make([]entry, firstPageSize)}
	case len(q.pages) == 1 && end == len(q.pages[0]) && end < pageSize:
		live := q.pages[0][q.head:]
		if 2*q.n > end {
			q.pages[0] = make([]entry, 2*end)
		}
		copy(q.pages[0], live)
		q.head = 0
	case end == len(q.pages)*pageSize:
		q.pages = append(q.pages, make([]entry, pageSize))
	}
	q.n++
	*q.at(q.n - 1) = e
}

func (q *entries) pop() entry {
	q.n--
	return *q.at(q.n)
}

// drop removes the n oldest entries, and keeps one emptied page as a spare.
func (q *entries) drop(n int) {
	if n == 0 {
		return
	}
	q.head, q.n = q.head+n, q.n-n
	if emptied := q.head / pageSize; emptied > 0 {
		q.head %= pageSize
		spare, all := q.pages[0], q.pages
		live := copy(all, all[emptied:min(len(all), emptied+(q.head+q.n)/pageSize+1)])
		clear(all[live:])
		q.pages = append(all[:live], spare)
	}
}
