// Package invalid words the errors that match cluster.ErrInvalid.
package invalid

import (
	"errors"
	"fmt"

	"github.com/weir-go/weir/internal/field"
)

// Err is cluster.ErrInvalid.
var Err = errors.New("cluster: invalid request")

// Errorf returns an error that matches [Err].
func Errorf(format string, args ...any) error {
	return fmt.Errorf("%w: %s", Err, fmt.Sprintf(format, args...))
}

// Fields returns the first fault as an error that matches [Err], or nil.
func Fields(what string, f field.Faults) error {
	if len(f) == 0 {
		return nil
	}
	return Errorf("%s: %s %s", what, f[0].Field, f[0].Problem)
}
