package storetest

import (
	"sync/atomic"
	"time"
)

// Clock is the real time, but for the steps that a test has given it. A nil Clock has had none.
type Clock struct {
	// OnStep, if set, hears the sum of the steps, so that another process can follow them.
	OnStep func(offset time.Duration)
	offset atomic.Int64
}

// Now reads the clock.
func (c *Clock) Now() time.Time {
	if c == nil {
		return time.Now()
	}
	return time.Now().Add(time.Duration(c.offset.Load()))
}

// Step sets the clock forward, or back.
func (c *Clock) Step(by time.Duration) {
	offset := c.offset.Add(int64(by))
	if c.OnStep != nil {
		c.OnStep(time.Duration(offset))
	}
}
