//go:build !unix

package shed

// poller is absent where pipes do not go through the netpoller.
type poller struct{}

func openPoller() *poller  { return nil }
func (*poller) wait() bool { return false }
func (*poller) close()     {}
