package weirhttp

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/internal/grpcstatus"
)

const grpcStatusHeader = "Grpc-Status"

// answer tells the rules that count statuses. It runs before the status is sent, so
// that the client's next request finds the refund made.
func (w *writer) answer(status int) {
	if !w.countsStatuses || isGRPC(status, w.Header()) {
		return
	}
	entry := weir.EntryFrom(&w.ctx)
	entry.Answered(status)
	if w.quotas != nil {
		w.sendQuotas(entry)
	}
}

// answerAtEnd runs once the handler has returned or panicked.
func (w *writer) answerAtEnd(entry weir.Entry, returned bool) {
	switch {
	case !returned:
		entry.Answered(weir.NoAnswer)
	case isGRPC(int(w.status), w.Header()):
		answerGRPC(entry, cmp.Or(w.Header().Get(grpcStatusHeader), w.Header().Get(http.TrailerPrefix+grpcStatusHeader)))
	default:
		w.answer(cmp.Or(int(w.status), http.StatusOK))
	}
}

// isGRPC spots a response whose 200 says nothing, as its real status comes last.
func isGRPC(status int, h http.Header) bool {
	return (status == 0 || status == http.StatusOK) && strings.HasPrefix(h.Get("Content-Type"), "application/grpc")
}

// answerGRPC leaves the guard to warn of a code that is out of sight, as in a gRPC-Web body.
func answerGRPC(entry weir.Entry, code string) {
	n, err := strconv.ParseUint(code, 10, 32)
	if err != nil {
		return
	}
	status := grpcstatus.HTTP(uint32(n))
	if status == http.StatusGatewayTimeout {
		status = weir.NoAnswer // the client chooses that deadline
	}
	entry.Answered(status)
}

// answer tells the rules that count statuses of an outbound request's response, if it has one.
func (c outbound) answer(resp *http.Response) {
	switch {
	case !c.entry.CountsStatuses():
	case resp == nil:
		c.entry.Answered(weir.NoAnswer)
	case isGRPC(resp.StatusCode, resp.Header):
		answerGRPC(c.entry, resp.Header.Get(grpcStatusHeader))
	default:
		c.entry.Answered(resp.StatusCode)
	}
}
