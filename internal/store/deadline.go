package store

import (
	"context"
	"sync/atomic"
	"time"
)

// deadlineStep is how long one deadline serves new steps.
const deadlineStep = 100 * time.Millisecond

var latestDeadline atomic.Pointer[deadline]

type deadline struct {
	ctx  context.Context
	made time.Time
}

// Deadline returns a context that ends within Timeout. Steps that start at
// about the same time share it, which spares each a timer.
func Deadline() context.Context {
	d := latestDeadline.Load()
	if d == nil || time.Since(d.made) > deadlineStep {
		ctx, release := context.WithTimeout(context.Background(), Timeout)
		context.AfterFunc(ctx, release)
		d = &deadline{ctx, time.Now()}
		latestDeadline.Store(d)
	}
	return d.ctx
}
