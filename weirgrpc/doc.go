// Package weirgrpc guards gRPC servers and clients.
//
// The resource is the full method, such as "/shop.Orders/Create". Rules may name
// these params, which are read only when a rule asks for them:
//
//	header:NAME   each value of that key in the call's metadata
//	ip            on a server, the peer's address, or the client's behind trusted proxies
//
// Only the codes that blame the server are failures: Unknown, Internal,
// Unavailable, DataLoss and DeadlineExceeded. On a server they are not, once the
// client has gone or its own deadline has passed, and neither are the calls that
// the handler made under that deadline. Health checks are exempt.
//
// A stream is one call. It holds its concurrency slots until it ends, and its
// length is not taken for latency.
package weirgrpc
