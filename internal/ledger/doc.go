// Package ledger runs the ops of package driver in memory. It is the core of
// package memstore, and it holds an instance's shares: what the instance decides
// on under Split, and while its store is down.
//
// A [Ledger] is a sharded map from a key to an account. An account is one of:
//
//   - a bucket, which is package meter's GCRA (generic cell rate algorithm);
//   - a fixed window, a sliding-window counter, a sliding log or a calendar quota, also meter's;
//   - slots, a counting semaphore whose holders have names and expire.
//
// A full shard evicts by sampling, as Redis does: of a few random keys, the one
// that has used the least goes.
//
// A ledger of shares adds three things. A sighting is what the store last said of a
// key, by which a loss is noticed. Unsynced charges are what a share admitted in the
// store's place, to be written back. Window debt lets a call that costs more than a
// window's share pass, and then closes the share for as many periods as the call spans.
//
// Invariants:
//
//   - An op is atomic: it runs under its shard's lock. Linked takes hold all theirs.
//   - A ledger and the Lua of package redisstore give the same result for the same
//     ops. A test there replays random ones on both.
//   - A key with slots held is never evicted.
package ledger
