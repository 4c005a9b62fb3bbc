package store

import (
	"context"
	"runtime"
	"sync/atomic"
	"time"
)

// LetOthersJoin yields to the requests that are ready to run, for as long as
// that makes a batch grow. Under load, fewer round trips and fsyncs then carry
// more; when idle it returns at once, since it waits on no timer.
func LetOthersJoin(queued func() int) {
	const maxYields = 4
	for last, yields := -1, 0; yields < maxYields; yields++ {
		now := queued()
		if now == last {
			return
		}
		last = now
		runtime.Gosched()
	}
}

// deadlineStep is how long one deadline serves new steps.
const deadlineStep = 100 * time.Millisecond

var latestDeadline atomic.Pointer[deadline]

type deadline struct {
	ctx    context.Context
	cancel context.CancelFunc
	made   time.Time
}

// Deadline returns a context that ends within Timeout. Steps that start at
// about the same time share it, which spares each a timer.
func Deadline() context.Context {
	d := latestDeadline.Load()
	if d == nil || time.Since(d.made) > deadlineStep {
		d = &deadline{made: time.Now()}
		d.ctx, d.cancel = context.WithTimeout(context.Background(), Timeout)
		latestDeadline.Store(d)
	}
	return d.ctx
}
