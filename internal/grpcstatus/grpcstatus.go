// Package grpcstatus gives the HTTP status that a gRPC code stands for. It links no gRPC.
package grpcstatus

import "net/http"

const statusClientClosedRequest = 499

// HTTP follows the mapping in google/rpc/code.proto. A code that has none is Unknown.
func HTTP(code uint32) int {
	statuses := [...]int{
		http.StatusOK,                  // OK
		statusClientClosedRequest,      // Canceled
		http.StatusInternalServerError, // Unknown
		http.StatusBadRequest,          // InvalidArgument
		http.StatusGatewayTimeout,      // DeadlineExceeded
		http.StatusNotFound,            // NotFound
		http.StatusConflict,            // AlreadyExists
		http.StatusForbidden,           // PermissionDenied
		http.StatusTooManyRequests,     // ResourceExhausted
		http.StatusBadRequest,          // FailedPrecondition
		http.StatusConflict,            // Aborted
		http.StatusBadRequest,          // OutOfRange
		http.StatusNotImplemented,      // Unimplemented
		http.StatusInternalServerError, // Internal
		http.StatusServiceUnavailable,  // Unavailable
		http.StatusInternalServerError, // DataLoss
		http.StatusUnauthorized,        // Unauthenticated
	}
	if code >= uint32(len(statuses)) {
		return http.StatusInternalServerError
	}
	return statuses[code]
}
