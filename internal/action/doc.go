// Package action lets an operator act on running guards: look up a key, reset it,
// give it another limit or block it, force a breaker, or put a rule in shadow.
//
// The two sides meet only in a [cluster.ActionStore]:
//
//   - The [List] is one versioned document. It holds each [Action] in force, and a
//     history of who did what. It is apart from the fleet's rules, so it also
//     applies to rules from code and files.
//   - Mailboxes carry a [Request] to every guard, and an [Answer] back from each.
//     Only a guard knows its own rules and what its local limits have counted.
//   - An [Agent] is a guard's side. It follows the list, answers requests, and
//     posts a [Status] that says which actions it cannot apply.
//   - A [Desk] is the operator's side. It has the guards check each action before it
//     saves it, and waits until they have applied it.
//
// An action names a key by a [KeyID], never by its value, which can be a secret.
package action
