package process

import (
	"io/fs"
	"iter"
	"math"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
)

// controller names the files in which a cgroup limits one resource.
type controller struct {
	name   string
	v1, v2 []string
	// limit makes a limit of the positive numbers in those files, or +Inf.
	limit func(numbers []float64) float64
}

var (
	// cpuController's limit is in cores: a quota over its period.
	cpuController = controller{
		name: "cpu",
		v1:   []string{"cpu.cfs_quota_us", "cpu.cfs_period_us"},
		v2:   []string{"cpu.max"},
		limit: func(numbers []float64) float64 {
			if len(numbers) != 2 {
				return math.Inf(1)
			}
			return numbers[0] / numbers[1]
		},
	}
	// memoryController's limit is in bytes. Past memory.high the kernel does not
	// kill a process, but it slows it to a crawl.
	memoryController = controller{
		name:  "memory",
		v1:    []string{"memory.limit_in_bytes"},
		v2:    []string{"memory.max", "memory.high"},
		limit: func(numbers []float64) float64 { return slices.Min(append(numbers, math.Inf(1))) },
	}
)

// rereadAfter is how long a cgroup's limit is trusted.
const rereadAfter = 10 * time.Second

// cgroupLimit caches one controller's limit on this machine.
type cgroupLimit struct {
	controller controller
	value      float64
	readAt     time.Time
}

func (c *cgroupLimit) get() float64 {
	if c.readAt.IsZero() || time.Since(c.readAt) > rereadAfter {
		c.value, c.readAt = c.controller.least(os.DirFS("/")), time.Now()
	}
	return c.value
}

// least returns the least limit of the process's cgroup and its visible
// ancestors, or +Inf if none has one. The file system is the machine's root.
func (c controller) least(root fs.FS) float64 {
	least := math.Inf(1)
	groups := readOptional(root, "/proc/self/cgroup")
	for m := range mounts(readOptional(root, "/proc/self/mountinfo")) {
		var hierarchy string
		var files []string
		switch {
		case m.fsType == "cgroup2":
			files = c.v2
		case m.fsType == "cgroup" && listed(m.options, c.name):
			hierarchy, files = c.name, c.v1
		default:
			continue
		}
		for dir := range m.dirs(groupIn(groups, hierarchy)) {
			least = min(least, c.limit(readNumbers(root, dir, files)))
		}
	}
	return least
}

// groupIn returns the process's cgroup in the hierarchy of a controller, or ""
// if it has none. The one hierarchy of version 2 has the empty name.
func groupIn(groups, hierarchy string) string {
	for line := range strings.Lines(groups) {
		// ID:controllers:path
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		controllers, group, ok := strings.Cut(rest, ":")
		if ok && listed(controllers, hierarchy) {
			return group
		}
	}
	return ""
}

// mount is a line of /proc/self/mountinfo: the subtree root of a file system is
// visible at point.
type mount struct{ root, point, fsType, options string }

// The fields of a line, as proc_pid_mountinfo(5) gives them: before the
// separator, and after it.
const (
	rootField, pointField     = 3, 4
	fsTypeField, optionsField = 0, 2
)

func mounts(mountinfo string) iter.Seq[mount] {
	return func(yield func(mount) bool) {
		for line := range strings.Lines(mountinfo) {
			left, right, _ := strings.Cut(line, " - ")
			before, after := strings.Fields(left), strings.Fields(right)
			if len(before) <= pointField || len(after) <= optionsField {
				continue
			}
			if !yield(mount{unescape(before[rootField]), unescape(before[pointField]), after[fsTypeField], after[optionsField]}) {
				return
			}
		}
	}
}

// dirs yields the directory of a group, and those of its ancestors up to the
// mount point. It yields nothing if the mount does not hold the group: the limits
// there are another process's.
func (m mount) dirs(group string) iter.Seq[string] {
	return func(yield func(string) bool) {
		below, held := strings.CutPrefix(group+"/", strings.TrimSuffix(m.root, "/")+"/")
		// The kernel writes ".." for a group outside the reader's cgroup namespace.
		if group == "" || !held || slices.Contains(strings.Split(below, "/"), "..") {
			return
		}
		dir := path.Clean("/" + below)
		for yield(path.Join(m.point, dir)) && dir != "/" {
			dir = path.Dir(dir)
		}
	}
}

// readNumbers returns the positive numbers in some files, which leaves out the
// "max" and "-1" that stand for no limit.
func readNumbers(root fs.FS, dir string, files []string) []float64 {
	var numbers []float64
	for _, name := range files {
		for field := range strings.FieldsSeq(readOptional(root, path.Join(dir, name))) {
			n, err := strconv.ParseUint(field, 10, 64)
			if err == nil && n > 0 {
				numbers = append(numbers, float64(n))
			}
		}
	}
	return numbers
}

func listed(list, name string) bool { return slices.Contains(strings.Split(list, ","), name) }

// unescape undoes the octal escapes of mountinfo.
func unescape(field string) string {
	text, err := strconv.Unquote(`"` + field + `"`)
	if err != nil {
		return field
	}
	return text
}

// readOptional treats a file that cannot be read as empty.
func readOptional(root fs.FS, name string) string {
	data, _ := fs.ReadFile(root, strings.TrimPrefix(name, "/"))
	return string(data)
}
