package weirotel

import (
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/internal/metrics"
)

// SpanEvents returns a hook for [weir.WithHook], for traces without metrics. It adds these
// events to the span in a call's context, and never a param's value:
//
//   - weir.waited, when the call waited in a queue, for a store or for a check
//   - weir.refused
//   - weir.shadowed, when a shadow rule would have refused it
//   - weir.retry, before each retry or hedge
func SpanEvents() weir.Hook { return weir.Hook{OnDecision: onDecision, OnRetry: onRetry} }

func onDecision(ctx context.Context, d weir.Decision) {
	if d.Err == nil && d.Waited <= 0 && !d.Shadowed {
		return
	}
	span := trace.SpanFromContext(ctx)
	if !span.IsRecording() {
		return
	}
	refusal, refused := errors.AsType[*weir.BlockError](d.Err)
	if d.Waited > 0 {
		addEvent(span, "weir.waited", d.Resource, waited(d.Waited), attribute.Bool("weir.abandoned", d.Err != nil && !refused))
	}
	if d.Shadowed {
		addEvent(span, "weir.shadowed", d.Resource)
	}
	if !refused {
		return
	}
	attributes := []attribute.KeyValue{attribute.String("weir.rule", metrics.Label(refusal.Rule)), attribute.String("weir.reason", string(refusal.Reason))}
	if refusal.RetryAfter > 0 {
		attributes = append(attributes, attribute.Float64("weir.retry_after", refusal.RetryAfter.Seconds()))
	}
	addEvent(span, "weir.refused", d.Resource, attributes...)
}

func onRetry(ctx context.Context, r weir.Repeat) {
	if span := trace.SpanFromContext(ctx); span.IsRecording() {
		addEvent(span, "weir.retry", r.Resource, attribute.Int("weir.attempt", r.Attempt), waited(r.Waited), attribute.Bool("weir.hedge", r.Hedge))
	}
}

func waited(d time.Duration) attribute.KeyValue { return attribute.Float64("weir.waited", d.Seconds()) }

func addEvent(span trace.Span, name, resource string, attributes ...attribute.KeyValue) {
	span.AddEvent(name, trace.WithAttributes(append(attributes, attribute.String("weir.resource", metrics.Label(resource)))...))
}
