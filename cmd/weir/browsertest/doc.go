// Package browsertest tests the dashboard in Chromium. It is a module of its
// own, so that users of Weir do not depend on a browser driver.
package browsertest
