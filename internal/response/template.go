package response

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/weir-go/weir/rule"
)

// Facts is what a refusal gives the placeholders. None of it comes from a client or from a
// rule's text, so it needs no escaping in JSON, HTML or a header.
type Facts struct {
	Status int
	Reason rule.Reason
	// RetryAfter is in seconds and RetryAt in Unix seconds. Both are 0 if waiting cannot help.
	RetryAfter, RetryAt int64
	Limit, Remaining    int
}

const placeholders = "${status}, ${status_text}, ${reason}, ${retry_after}, ${retry_at}, ${limit} or ${remaining}"

func (f *Facts) lookUp(name string) (value string, known bool) {
	switch name {
	case "status":
		return strconv.Itoa(f.Status), true
	case "status_text":
		return http.StatusText(f.Status), true
	case "reason":
		return f.Reason.String(), true
	case "retry_after":
		return strconv.FormatInt(f.RetryAfter, 10), true
	case "retry_at":
		return strconv.FormatInt(f.RetryAt, 10), true
	case "limit":
		return strconv.Itoa(f.Limit), true
	case "remaining":
		return strconv.Itoa(f.Remaining), true
	}
	return "", false
}

// Fill replaces the placeholders of a valid text.
func (f *Facts) Fill(text string) string {
	filled, _ := f.fill(text)
	return filled
}

// fill stops at a placeholder that it does not know, and returns that.
func (f *Facts) fill(text string) (filled, unknown string) {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, "${")
		if !found && out.Len() == 0 {
			return text, ""
		}
		out.WriteString(before)
		if !found {
			return out.String(), ""
		}
		if strings.HasSuffix(before, "$") {
			text = "{" + after
			continue
		}
		name, rest, closed := strings.Cut(after, "}")
		value, known := f.lookUp(name)
		if !closed || !known {
			return "", text[len(before) : len(text)-len(rest)]
		}
		out.WriteString(value)
		text = rest
	}
}
