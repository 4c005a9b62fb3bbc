package chaos

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"caddy-connect-verify/internal/testbed"
)

// unrecordedAtMost bounds how many of a process's last inbox calls a kill can
// leave unrecorded: those running, and those whose record was on its way.
const unrecordedAtMost = 4 * workers

// ledger is the sender's and the app's records, with the faults that can excuse a repeat.
type ledger struct {
	mu   sync.Mutex
	acks map[string]bool
	// delivered is when the sender first heard that outcome.
	delivered  map[string]time.Time
	calls      map[string][]*call
	inboxCalls map[string]int
	kills      map[string]bool
	failovers  [][2]time.Time
	violations []string
}

type call struct {
	id string
	// life is the process that made it, and ordinal its place among that one's inbox calls.
	life                    string
	ordinal                 int
	sent, arrived, accepted time.Time
}

func newLedger() *ledger {
	return &ledger{
		acks: map[string]bool{}, delivered: map[string]time.Time{}, calls: map[string][]*call{},
		inboxCalls: map[string]int{}, kills: map[string]bool{},
	}
}

func (l *ledger) locked(do func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	do()
}

func isInline(id string) bool { return strings.HasPrefix(id, "inline") }

func (l *ledger) called(id, life string, sent time.Time) *call {
	c := &call{id: id, life: life, sent: sent}
	l.locked(func() {
		c.arrived, l.calls[id] = time.Now(), append(l.calls[id], c)
	})
	return c
}

func (l *ledger) accepted(c *call) {
	l.locked(func() {
		if !isInline(c.id) {
			l.inboxCalls[c.life]++
		}
		c.accepted, c.ordinal = time.Now(), l.inboxCalls[c.life]
	})
}

func (l *ledger) killed(life string) { l.locked(func() { l.kills[life] = true }) }

func (l *ledger) failedOver(from, to time.Time) {
	l.locked(func() { l.failovers = append(l.failovers, [2]time.Time{from, to}) })
}

func (l *ledger) acknowledged() (n int) {
	l.locked(func() { n = len(l.acks) })
	return n
}

func (l *ledger) answered(id string, answer testbed.Answer) {
	l.locked(func() {
		if answer.Status/100 != 2 {
			l.violations = append(l.violations, fmt.Sprintf("%s ended with %v: %s", id, answer, answer.Body))
		} else if isInline(id) && !l.wasAccepted(id) {
			l.violations = append(l.violations, fmt.Sprintf("%s got %v before the app had accepted it", id, answer))
		}
		l.acks[id] = true
		if answer.Outcome == "delivered" && l.delivered[id].IsZero() {
			l.delivered[id] = time.Now()
		}
	})
}

func (l *ledger) wasAccepted(id string) bool {
	return slices.ContainsFunc(l.calls[id], func(c *call) bool { return !c.accepted.IsZero() })
}

func (l *ledger) audit() (violations []string, repeats map[string]int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	violations, repeats = l.violations, make(map[string]int)
	for id := range l.acks {
		if !l.wasAccepted(id) {
			violations = append(violations, id+" was acknowledged and lost")
		}
	}
	for id, calls := range l.calls {
		// A killed process's last request may arrive after its successor's first.
		slices.SortStableFunc(calls, func(a, b *call) int { return a.sent.Compare(b.sent) })
		for i, c := range calls[:len(calls)-1] {
			if c.accepted.IsZero() {
				continue
			}
			if cause := l.excuse(c, calls[i+1]); cause != "" {
				repeats[cause]++
			} else {
				violations = append(violations, fmt.Sprintf("no fault explains why %s came again after %+v: %+v", id, *c, *calls[i+1]))
			}
		}
	}
	return violations, repeats
}

// excuse names the documented exception under which an accepted call may be repeated.
func (l *ledger) excuse(accepted, repeat *call) string {
	// The app cannot see exactly when the sidecar stopped waiting.
	if accepted.accepted.Sub(accepted.sent) > timeout*3/4 {
		return "late answer"
	}
	unrecorded := accepted.ordinal > l.inboxCalls[accepted.life]-unrecordedAtMost
	if isInline(accepted.id) {
		// The record comes before `delivered`. A copy may hear `duplicate` sooner, once the app has accepted.
		heard, ok := l.delivered[accepted.id]
		unrecorded = !ok || repeat.arrived.Before(heard)
	}
	if l.kills[accepted.life] && repeat.life != accepted.life && unrecorded {
		return "kill"
	}
	for _, failover := range l.failovers {
		// It loses the last records that had not reached the replica.
		if accepted.accepted.After(failover[0].Add(-time.Second)) && accepted.sent.Before(failover[1]) {
			return "failover"
		}
	}
	return ""
}
