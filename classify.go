package weir

import (
	"context"
	"database/sql"
	"errors"
)

// outcomeError is an error that states its own default outcome.
type outcomeError interface {
	error
	Outcome() Outcome
}

// Classify returns the outcome that an error means by default.
//
//   - A cancelled context and a refusal by a nested call are Ignored.
//   - An answer that nothing was found, [sql.ErrNoRows] or go-redis's Nil, is a Success.
//     So is an error that is marked [OverQuota].
//   - An error with a method Outcome() Outcome is what that returns.
//   - Any other error, a deadline included, is a Failure.
func Classify(err error) Outcome {
	outcome, _ := classify(err)
	return outcome
}

// Classify returns the outcome that an error means to this guard, which may
// have a [WithClassifier].
func (g *Guard) Classify(resource string, err error) Outcome {
	outcome, certain := classify(err)
	if !certain && g.classifier != nil {
		return min(g.classifier(resource, err), Ignored)
	}
	return outcome
}

func classify(err error) (outcome Outcome, certain bool) {
	switch {
	case err == nil:
		return Success, true
	case errors.Is(err, context.Canceled), errors.Is(err, ErrBlocked):
		return Ignored, true
	case errors.Is(err, sql.ErrNoRows), isRedisNil(err), marksOf(err).overQuota:
		return Success, true
	}
	if stated, ok := errors.AsType[outcomeError](err); ok {
		return min(stated.Outcome(), Ignored), false
	}
	return Failure, false
}

// isRedisNil spares a program that has no Redis from linking go-redis, whose replies
// are strings with a marker method.
func isRedisNil(err error) bool {
	reply, ok := errors.AsType[interface {
		error
		RedisError()
	}](err)
	return ok && reply.Error() == "redis: nil"
}
