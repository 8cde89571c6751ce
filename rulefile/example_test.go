package rulefile_test

import (
	"fmt"
	"log"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cluster/memstore"
	"github.com/weir-go/weir/rulefile"
)

func ExampleWatch() {
	guard, err := weir.New(weir.WithStore(memstore.New())) // the file has a cluster rule
	if err != nil {
		log.Fatal(err)
	}
	defer guard.Close()
	watcher, err := rulefile.Watch(guard, "testdata/all.yaml")
	if err != nil {
		log.Fatal(err)
	}
	defer watcher.Close()

	fmt.Println(len(guard.Snapshot().Rules), "rules")
	// Output: 13 rules
}

func ExampleParse() {
	_, err := rulefile.Parse([]byte(`flow:
  - {resource: checkout, per: 1s}
  - {resource: export, limit: 5, per: 1d, maxWait: 1s}`))
	fmt.Println(err)
	// Output:
	// line 2: flow rule 1: limit is missing
	// line 3: flow rule 2: maxWait is unknown, want it spelled max_wait
}

func ExampleDescribe() {
	rules, err := rulefile.Load("testdata/all.yaml")
	if err != nil {
		log.Fatal(err)
	}
	for _, d := range rulefile.Describe(rules) {
		fmt.Println(d.Text)
	}
	// Output:
	// /admin/*: admit only calls whose ip is in 10.0.0.0/8, 2001:db8::/32; refuse calls whose ip is in 10.9.0.0/16.
	// * when method is POST and user is missing, unless cookie:pass is on a list of 1 value or ip is in 10.0.0.0/8 (shadow: counts, never refuses): refuse calls whose header:X-Api-Key is on a list of 1 value.
	// * except /healthz: shed calls under overload, lowest priority first; share fairly by header:X-Api-Key; plan picks a weight for 1 value; a queue of 20ms is allowed; keep the CPU under 90%.
	// payments: stop calls for 2s when 50% of at least 30 calls in 1m fail, or after 100 failures among at least 30 calls in 1m, or after 10 failures in a row, or when 80% of at least 30 calls in 1m take over 250ms; each failed probe doubles the pause, up to 1m30s; resume after 3 good probes; a probe has 4s to end.
	// search: while calls fail, send only as many as are served, dropping the lowest priority first; refuse with status 502.
	// "GET /search": admit 5 calls per 1m for each header:X-Api-Key, in bursts of up to 5; going over the limit is a ban for 1h; plan picks another limit for 2 values; 1 override; calls without header:X-Api-Key are exempt; track up to 5000 keys.
	// /login: admit 5 calls per 1m for each ip and account, in bursts of up to 5; each IPv6 /56 is one address; 1 override.
	// checkout: admit 100 calls per 1s, in bursts of up to 20; warm up over 10s; a call's cost is ignored; a call counts only if it is answered with 401, 403, or not at all.
	// export/*: admit 1000 calls in any span of 1d; all matching resources share the limit; the limit is for the whole fleet (exact), and while the store is down every call is refused.
	// reports (disabled): admit 4 calls at a time; a call may wait 2s.
	// invoices: admit 500 calls in each calendar month (America/New_York); a number in quota replaces that limit.
	// search: end each attempt after 300ms, as a failure.
	// search: make up to 4 attempts, with a backoff from 10ms to 1s; retries are at most 20% of successes; hedge a slow attempt with a second.
}
