// Fleet starts Redis and four processes that share a limit of 200 calls a second,
// and shows it holding while one process is killed and Redis restarts. It needs
// redis-server on PATH.
//
//	go run ./examples/fleet
package main

import (
	"fmt"
	"log"
	"os"
	"sync"
	"time"

	"github.com/weir-go/weir/internal/testkit/child"
	"github.com/weir-go/weir/internal/testkit/redistest"
)

const (
	instances = 4
	limit     = 200
)

func main() {
	var err error
	if len(os.Args) > 1 {
		err = instance(child.Context(), os.Args[1])
	} else {
		err = show()
	}
	if err != nil {
		log.Fatal(err)
	}
}

func show() error {
	dir, err := os.MkdirTemp("", "weir-fleet")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	server, err := redistest.Launch(dir)
	if err != nil {
		return err
	}
	defer server.Kill()

	var (
		fleet   [instances]*child.Process
		seconds [instances]sync.Map // by Unix time
	)
	for i := range fleet {
		if fleet[i], err = child.Start(func(s second) { seconds[i].Store(s.Unix, s) }, server.Addr); err != nil {
			return err
		}
		defer fleet[i].Kill()
	}

	fmt.Printf("%d processes share %d calls a second. A * marks one that keeps to its share, without Redis.\n\n", instances, limit)
	fmt.Println("second     1     2     3     4   fleet")
	start := time.Now().Unix() + 1
	for n := int64(1); n <= 14; n++ {
		time.Sleep(time.Until(time.Unix(start+n, 2e8)))
		fmt.Printf("%6d %s\n", n, row(&seconds, start+n-1))
		switch n {
		case 3:
			fmt.Println("       process 4 is killed, and its last count is lost")
			fleet[3].Kill()
		case 7:
			fmt.Println("       Redis is killed")
			server.Kill()
		case 10:
			fmt.Println("       Redis starts again, empty")
			if err := server.Start(); err != nil {
				return err
			}
		}
	}
	return nil
}

func row(seconds *[instances]sync.Map, unix int64) (text string) {
	total := 0
	for i := range seconds {
		value, _ := seconds[i].Load(unix)
		switch s, alive := value.(second); {
		case !alive:
			text += "    - "
		case s.OnRedis:
			text, total = text+fmt.Sprintf("%5d ", s.Admitted), total+s.Admitted
		default:
			text, total = text+fmt.Sprintf("%5d*", s.Admitted), total+s.Admitted
		}
	}
	return fmt.Sprintf("%s%7d", text, total)
}
