// This program is built against the released commit. It prints its address, and
// serves an instance until its standard input ends.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"os"

	"github.com/redis/go-redis/v9"

	"github.com/weir-go/weir/compat"
)

func main() {
	instance, err := compat.Start(context.Background(), redis.NewClient(&redis.Options{Addr: os.Args[1]}), "released", os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(httptest.NewServer(instance).URL)
	io.Copy(io.Discard, os.Stdin)
}
