// Package urgent marks the calls that see a change through, or take it back.
//
// Those cannot wait for the cluster's lock, which may live behind the very node that they fix. So they are stopped
// only by a lock that is known to be lost.
package urgent

import (
	"context"
	"time"
)

// Grace bounds each thing that a stopped run still does, so that Ctrl-C ends it soon.
const Grace = 15 * time.Second

type key struct{}

// Mark makes the calls under a context urgent.
func Mark(ctx context.Context) context.Context { return context.WithValue(ctx, key{}, true) }

// Is reports whether a call is urgent.
func Is(ctx context.Context) bool { return ctx.Value(key{}) != nil }

// CleanUp is an urgent context that lasts for Grace, whatever becomes of its parent.
func CleanUp(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(Mark(context.WithoutCancel(ctx)), Grace)
}

// Outlast is a context that ends Grace after its parent does.
func Outlast(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(parent))
	stop := context.AfterFunc(parent, func() { time.AfterFunc(Grace, func() { cancel(context.Cause(parent)) }) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}
