package store

import "runtime"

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
