//go:build !linux

package rulefile

// writers sees nothing, as only Linux tells when a file's writer closes it.
type writers struct{}

func watchWriters() *writers      { return nil }
func (*writers) poll(string) bool { return false }
func (*writers) active() bool     { return false }
func (*writers) abandoned() bool  { return false }
func (*writers) vouch()           {}
func (*writers) close()           {}
