package embedded

import (
	"context"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"caddy-connect-verify/internal/store"
)

// Exchange implements store.Queue.
func (s *Store) Exchange(ctx context.Context, results []store.Result, want store.Want, policy store.RetentionPolicy) (store.Batch, error) {
	idle := store.Batch{Wait: store.Idle}
	summary, err := s.currentSummary(ctx)
	if err != nil || len(results) == 0 && summary.peek(want.Target).waiting() == 0 {
		return idle, err
	}
	var taken store.Batch
	err = s.write(ctx, func(tx *tx) {
		woken := tx.wakes[want.Target]
		for _, result := range results {
			tx.conclude(result, policy)
		}
		taken = tx.take(want)
		put(&tx.wakes, want.Target, woken)
	})
	if err != nil {
		return idle, err
	}
	// The payloads are read here, where they hold up no other write.
	return taken, s.read(ctx, func(db *pebble.DB) (err error) {
		for i, job := range taken.Jobs {
			if job.Size <= store.LargePayload && err == nil {
				taken.Jobs[i].Payload, err = getPayload(db, payloadPosition(job.Event))
			}
		}
		return err
	})
}

// filling is a batch that is being filled. Its Want is what is left of the caller's.
type filling struct {
	*tx
	store.Want
	jobs  []store.Job
	bytes int
	types map[store.IndexKey]int
	down  []store.IndexKey
}

func (tx *tx) take(want store.Want) store.Batch {
	next := tx.expireHolds()
	f := &filling{tx: tx, Want: want, bytes: store.BatchBytes, types: make(map[store.IndexKey]int, len(want.Types))}
	for eventType, n := range want.Types {
		f.types[store.TypeKey(eventType)] = n
	}
	for _, eventType := range want.Down {
		f.down = append(f.down, store.TypeKey(eventType))
	}
	if f.leaseAgain() {
		return store.Batch{Jobs: f.jobs}
	}
	if tx.summary.isPausedFor(want.Target) {
		return store.Batch{Wait: store.Idle}
	}
	for _, probe := range want.Probes {
		f.probe(probe)
	}
	due := f.leaseDue()
	if f.heldByRate() {
		due = max(due, f.nextCall()-store.RateHorizon.Microseconds()/2)
	}
	return store.Batch{Jobs: f.jobs, Wait: microseconds(max(min(next, due)-tx.now, 0))}
}

// expireHolds frees the lanes whose holds have run out, and returns when the next one does.
func (tx *tx) expireHolds() int64 {
	freed, next := tx.holds.expire(tx.now)
	for _, key := range freed {
		tx.schedule(tx.lane(key))
	}
	return next
}

// leaseAgain gives an owner whose last answer was lost the same jobs, and reports whether it had any.
func (f *filling) leaseAgain() bool {
	keys := f.holds.jobsOf(f.Lease.Owner)
	for _, key := range keys {
		if rec := f.record(key); rec.State == store.Waiting {
			f.lease(f.lane(rec.Event.Lane()), rec, false)
		}
	}
	return len(keys) > 0
}

// nextCall is when the rate allows another call. A last one that is too far ahead is from before the clock was set back.
func (f *filling) nextCall() int64 {
	last := f.summary.peek(f.Target).LastCall
	if last > f.now+time.Minute.Microseconds() {
		return f.now
	}
	return max(last+f.Interval.Microseconds(), f.now)
}

func (f *filling) heldByRate() bool {
	return f.Interval > 0 && f.nextCall() > f.now+store.RateHorizon.Microseconds()
}

func (f *filling) hasRoom() bool { return f.Jobs > 0 && f.bytes > 0 && !f.heldByRate() }

func (f *filling) allowsGroup(group queueGroup) bool {
	return (!group.is(retries) || f.Retries > 0) && (!group.is(large) || f.Large > 0)
}

// allows reports whether the limits on types and kinds allow another job from a queue.
func (f *filling) allows(queue queueID) bool {
	group, key := splitQueueID(queue)
	return group.is(parked) || f.allowsGroup(group) && f.leftOfType(key) > 0
}

func (f *filling) leftOfType(key store.IndexKey) int {
	if n, own := f.types[key]; own {
		return n
	}
	return f.PerType
}

func (f *filling) spend(queue queueID, size int) {
	group, key := splitQueueID(queue)
	f.types[key] = f.leftOfType(key) - 1
	f.Jobs--
	if group.is(retries) {
		f.Retries--
	}
	if group.is(large) {
		f.Large--
	} else {
		f.bytes -= size
	}
}

// leaseDue takes lanes, longest due first, and returns when the next one is due that the limits allow.
func (f *filling) leaseDue() (next int64) {
	// pages has what has been read of each queue, and passed has the fronts that the limits rule out.
	pages := make(map[queueID][]scheduled)
	var passed []*front
	defer func() {
		for _, front := range passed {
			f.fronts.lower(front.queue, front.from)
		}
	}()
	for {
		front := f.soonestFront()
		switch {
		case front == nil:
			return f.now + store.Idle.Microseconds()
		case !f.allows(front.queue):
			f.fronts.remove(front)
			passed = append(passed, front)
		case front.from.micros() > f.now || !f.hasRoom():
			return front.from.micros()
		case !f.leaseFirst(front, pages):
			// A lane was put in a queue, so the pages may be out of date.
			clear(pages)
		}
	}
}

func (f *filling) soonestFront() (soonest *front) {
	for _, kind := range queueKinds {
		group := groupFor(f.Target, kind)
		first := f.fronts.first(group)
		if first != nil && f.allowsGroup(group) && (soonest == nil || first.from.before(soonest.from)) {
			soonest = first
		}
	}
	return soonest
}

// leaseFirst takes a queue's first lane if that is at its front, and moves the front on.
// It reports false if the lane was scheduled again instead.
func (f *filling) leaseFirst(front *front, pages map[queueID][]scheduled) bool {
	// A queue is read in short pages, since its share of the batch is not known ahead.
	const pageSize = 16
	page := pages[front.queue]
	if len(page) < 2 {
		page = f.freeLanes(front.queue, front.from, min(f.Jobs, pageSize)+1)
	}
	f.fronts.remove(front)
	if len(page) == 0 {
		return true
	}
	first, atFront := page[0], page[0].slot == front.from
	if atFront {
		page = page[1:]
	}
	pages[front.queue] = page
	if len(page) > 0 {
		f.fronts.lower(front.queue, page[0].slot)
	}
	return !atFront || f.leaseFrom(front.queue, first.lane, false)
}

// leaseFrom leases what a lane offers, and reports whether it did. Time has passed since the lane was
// scheduled, so it may offer something else by now. It is then scheduled again.
func (f *filling) leaseFrom(queue queueID, key store.Key, probe bool) bool {
	l := f.lane(key)
	head := f.head(l)
	if l.Bypass != (place{}) && (!slices.Contains(f.down, l.BypassedType) || f.isDown(head)) {
		l.endBypass()
	}
	rec := f.offer(l)
	if rec == nil || rec.Due > f.now || f.queueFor(rec) != queue {
		f.schedule(l)
		return false
	}
	f.lease(l, rec, probe)
	f.spend(queue, rec.size())
	return true
}

func (f *filling) isDown(rec *record) bool {
	return len(f.down) > 0 && slices.Contains(f.down, store.TypeKey(rec.Event.Type))
}

func (f *filling) probe(probe store.Probe) {
	for f.hasRoom() {
		queue, found := f.newestUnfailed(probe)
		if found == (scheduled{}) && probe.OrFailed {
			queue, found = f.oldestFailed(probe)
		}
		if found == (scheduled{}) || f.leaseFrom(queue, found.lane, true) {
			return
		}
	}
}

// probed lists the fronts of the queues that a probe may take from, among those that have these bits.
func (f *filling) probed(probe store.Probe, failed byte) (found []*front) {
	for _, kind := range []byte{failed, failed | large} {
		group := groupFor(f.Target, kind)
		switch {
		case group.is(large) && f.Large <= 0:
		case probe.AnyType:
			found = append(found, f.fronts.some(group, store.ProbedQueues)...)
		default:
			found = append(found, f.fronts.byQueue[group.queue(store.TypeKey(probe.Type))])
		}
	}
	return slices.DeleteFunc(found, func(front *front) bool { return front == nil || probe.AnyType && !f.allows(front.queue) })
}

func (f *filling) newestUnfailed(probe store.Probe) (queue queueID, newest scheduled) {
	for _, front := range f.probed(probe, 0) {
		if last := f.lastDue(front); newest.slot.before(last.slot) {
			queue, newest = front.queue, last
		}
	}
	return queue, newest
}

func (f *filling) oldestFailed(probe store.Probe) (queue queueID, oldest scheduled) {
	for _, front := range f.probed(probe, retries) {
		for _, first := range f.freeLanes(front.queue, front.from, 1) {
			// Without this, each probe would walk over all that the earlier ones have deleted.
			f.fronts.remove(front)
			f.fronts.lower(front.queue, first.slot)
			if first.slot.micros() <= f.now && (queue == "" || first.slot.before(oldest.slot)) {
				queue, oldest = front.queue, first
			}
		}
	}
	return queue, oldest
}

// lease holds the lane, and adds its job to the batch.
func (f *filling) lease(l *lane, rec *record, probe bool) {
	job := store.Job{
		Event: rec.Event, Size: rec.size(), Attempts: rec.Attempts, Round: rec.Round, Spent: rec.Spent,
		Overdue: microseconds(max(f.now-l.Slot.micros(), 0)), Probe: probe, Blame: rec.Blame,
		Aside: rec.Aside, Stalled: rec.Stalled, Late: rec.place().before(l.Newest),
		Newer: rec.Newer, Resent: rec.Resent, Forced: rec.Forced,
	}
	if rec.Blame == store.Suspect {
		job.Suspected = microseconds(max(f.now-rec.SuspectedAt, 0))
	}
	if !rec.Forced && job.Newer == "" {
		job.Newer = l.newerThan(rec.Event.Order)
	}
	if next := f.nextInLine(l, rec); next != nil {
		job.Next = new(next.Event)
		job.Stalled = max(job.Stalled, l.Stalled-next.StalledBefore)
	}
	if f.Interval > 0 && job.Newer == "" && (probe || !f.isDown(rec)) {
		at := f.nextCall()
		f.summary.tally(f.Target).LastCall = at
		job.StartIn = microseconds(at - f.now)
	}
	until := f.now + job.LeaseFor(f.Lease.Duration).Microseconds()
	f.holds.take(l.key, hold{event: rec.Event.Key, owner: f.Lease.Owner, until: until}, f.now)
	f.jobs = append(f.jobs, job)
}

// nextInLine returns the first event behind this one whose type is not down, or nil. While all goes well, it does not look.
func (f *filling) nextInLine(l *lane, rec *record) (next *record) {
	if rec.Aside || l.InLine < 2 || len(f.down) == 0 && l.Stalled == 0 {
		return nil
	}
	looked := 0
	f.each(append(lineKey(l.key, rec.place()), 0), lineKey(l.key, lastPlace), func(key, typeKey []byte) bool {
		if !slices.Contains(f.down, store.IndexKey(typeKey)) {
			next = f.waiting(placeIn(key))
		}
		looked++
		return next == nil && looked < store.Lookahead
	})
	return next
}
