package main

import (
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/weir-go/weir"
)

// printMemory measures the live heap for each key that has used a token.
func printMemory() {
	fmt.Println("\nbytes for each token-bucket key (target: at most 48)")
	for _, size := range []struct{ keys, length int }{{100_000, 12}, {100_000, 1000}, {900_000, 12}} {
		padding := strings.Repeat("k", size.length-6)
		drive := func(allow func(string) bool) op {
			return func(i int) bool { return allow(padding + strconv.Itoa(i)) }
		}
		subjects := append([]contender{{"weir", func() op {
			res := newGuard(weir.Hotspot("r", "user").TokenBucket(5, time.Hour)).Resource("r")
			return drive(func(key string) bool { return exit(res.Entry(ctx, weir.Param("user", key))) })
		}}}, keyedPeers(5, time.Hour, drive)...)
		fmt.Printf("%d keys of %d bytes:", size.keys, size.length)
		for _, subject := range subjects {
			before, call := liveHeap(), subject.setup()
			for i := range size.keys {
				call(i)
			}
			fmt.Printf("  %s %.0f", subject.name, (liveHeap()-before)/float64(size.keys))
			runtime.KeepAlive(call)
			closeAll()
		}
		fmt.Println()
	}
}

func liveHeap() float64 {
	// The second collection empties the pools that keep a closed subject alive.
	runtime.GC()
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return float64(m.HeapAlloc)
}
