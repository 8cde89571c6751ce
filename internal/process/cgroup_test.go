package process

import (
	"math"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
)

const (
	mountV2 = "29 23 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"
	mountV1 = "35 30 0:31 / /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n" +
		"36 30 0:32 /docker/abc /sys/fs/cgroup/cpu,cpuacct ro master:9 - cgroup cgroup rw,cpu,cpuacct\n"
	groupsV1 = "5:cpuset:/other\n4:cpu,cpuacct:/docker/abc\n0::/\n"
)

func machine(mounts, groups string, files map[string]string) fstest.MapFS {
	root := fstest.MapFS{"proc/self/mountinfo": {Data: []byte(mounts)}, "proc/self/cgroup": {Data: []byte(groups)}}
	for name, text := range files {
		root["sys/fs/cgroup/"+name] = &fstest.MapFile{Data: []byte(text + "\n")}
	}
	return root
}

func TestCPUQuotaOfCgroups(t *testing.T) {
	none := math.Inf(1)
	for name, c := range map[string]struct {
		root fstest.MapFS
		want float64
	}{
		"no files":    {fstest.MapFS{}, none},
		"v2":          {machine(mountV2, "0::/\n", map[string]string{"cpu.max": "125000 100000"}), 1.25},
		"v2 no quota": {machine(mountV2, "0::/\n", map[string]string{"cpu.max": "max 100000"}), none},
		"v2 garbage":  {machine(mountV2, "0::/\n", map[string]string{"cpu.max": "100000 0"}), none},
		"v2 tighter parent": {machine(mountV2, "0::/pod/app\n", map[string]string{
			"pod/cpu.max": "50000 100000", "pod/app/cpu.max": "400000 100000", "other/cpu.max": "1000 100000",
		}), 0.5},
		"v2 outside the namespace": {machine(mountV2, "0::/../../host\n", map[string]string{"cpu.max": "200000 100000"}), none},
		"v2 with no group":         {machine(mountV2, "4:cpu:/\n", map[string]string{"cpu.max": "200000 100000"}), none},
		"v2 mount of another group": {machine("1 1 0:1 /pod/app /sys/fs/cgroup rw - cgroup2 none rw", "0::/pod/app2\n",
			map[string]string{"cpu.max": "10000 100000"}), none},
		"v2 mount from outside the namespace": {machine("1 1 0:1 /../other /sys/fs/cgroup rw - cgroup2 none rw", "0::/\n",
			map[string]string{"cpu.max": "10000 100000"}), none},
		"v2 beside the mount of another group": {machine(mountV2+"1 1 0:1 /job /sys/fs/cgroup/theirs rw - cgroup2 none rw", "0::/\n",
			map[string]string{"cpu.max": "200000 100000", "theirs/cpu.max": "10000 100000"}), 2},
		"v2 escaped mount point": {machine(`1 1 0:1 / /sys/fs/cgroup/a\040b rw - cgroup2 none rw`, "0::/\n",
			map[string]string{"a b/cpu.max": "300000 100000"}), 3},
		"v1 in a container": {machine(mountV1, groupsV1, map[string]string{
			"cpu,cpuacct/cpu.cfs_quota_us": "400000", "cpu,cpuacct/cpu.cfs_period_us": "100000",
		}), 4},
		"v1 no quota": {machine(mountV1, groupsV1, map[string]string{
			"cpu,cpuacct/cpu.cfs_quota_us": "-1", "cpu,cpuacct/cpu.cfs_period_us": "100000",
		}), none},
		"v1 beside v2": {machine(mountV2+mountV1, "4:cpu,cpuacct:/docker/abc/job\n0::/\n", map[string]string{
			"cpu,cpuacct/job/cpu.cfs_quota_us": "62500", "cpu,cpuacct/job/cpu.cfs_period_us": "50000",
		}), 1.25},
	} {
		assert.Equal(t, c.want, cpuController.least(c.root), name)
	}
}

func TestMemoryLimitOfCgroups(t *testing.T) {
	const mountMemory = "40 36 0:36 / /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n"
	for name, c := range map[string]struct {
		root fstest.MapFS
		want float64
	}{
		"v2":                {machine(mountV2, "0::/\n", map[string]string{"memory.max": "4096", "memory.high": "max"}), 4096},
		"v2 high under max": {machine(mountV2, "0::/\n", map[string]string{"memory.max": "8192", "memory.high": "4096"}), 4096},
		"v2 no limit":       {machine(mountV2, "0::/\n", map[string]string{"memory.max": "max"}), math.Inf(1)},
		"v1 tighter parent": {machine(mountV1+mountMemory, groupsV1+"3:memory:/pod/app\n", map[string]string{
			"memory/pod/memory.limit_in_bytes": "4096", "memory/pod/app/memory.limit_in_bytes": "9223372036854771712",
		}), 4096},
	} {
		assert.Equal(t, c.want, memoryController.least(c.root), name)
	}
}

func FuzzCgroup(f *testing.F) {
	f.Add(mountV2, "0::/\n", "125000 100000")
	f.Add(mountV1, groupsV1, "-1")
	f.Fuzz(func(t *testing.T, mounts, groups, quota string) {
		assert.Positive(t, cpuController.least(machine(mounts, groups, map[string]string{"cpu.max": quota})))
	})
}
