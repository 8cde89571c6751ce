// Package keytable holds a flow algorithm's state for each key, in bounded memory.
//
// # Parts
//
// A [Table] keeps a seeded 64-bit hash in place of each value. The hash picks a
// shard, which is an open-addressing hash table with linear probing. Each slot
// holds a key's [meter.State] and its tier: the base limit, a plan's, an override's,
// or one that came with its call.
//
// A call to a known bucket takes no lock: it finds the slot, and compares and swaps
// the bucket's one word. All else happens under the shard's lock. To move or drop
// a bucket, the lock's holder swaps a marker into its word, so a racing charge
// either is in the word that it takes or fails and goes to the lock. A dropped key
// leaves a tombstone until the array is rebuilt, so no slot ever changes hands.
//
// A generation is all the shards under one version of the rule. [Table.Update]
// moves the keys to a new generation one shard at a time, while calls go on.
//
// At MaxKeys a shard evicts. It drops keys that have recovered, which loses nothing,
// and otherwise those that have used the least.
//
// The hottest values are found with a Misra-Gries summary over a sample of the calls.
//
// # Invariants
//
//   - Until a key is evicted it behaves exactly as a [meter.Limiter] of its own
//     would, through growth, sweeps and changes of rule.
//   - A flood of new keys evicts its own keys before any that has used more.
//   - A key with calls in flight is never dropped.
//   - No call waits for more than the rebuilding of one shard.
package keytable
