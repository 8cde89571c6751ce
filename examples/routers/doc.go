// Package routers holds recipes that put Weir's HTTP middleware on chi, gin and
// echo. Copy the file for your router.
//
// Each names a request by its method and route pattern, such as
// "GET /users/:id", gives rules the "path:" params, and counts a 5xx as a failure.
// A rule on a path, such as "/users/{id}", holds the same under all of them.
package routers
