package redisstore

import (
	"context"
	"slices"
	"time"

	"caddy-connect-verify/internal/store"
)

// These are about how long an index's entry and a record are.
const (
	usualEntry  = 64
	usualRecord = 1 << 10
)

// Scan implements store.Log.
func (s *Store) Scan(ctx context.Context, query store.Query) (entries []store.Entry, _ error) {
	byKey := query.Key != store.IndexKey{}
	reply, err := s.do(ctx, func() *step {
		st := s.step("log", "scan").expecting(min(max(len(query.States), 1)*query.Limit*usualEntry, store.BatchBytes))
		if byKey {
			st.indexKey(query.Key)
		} else {
			st.flag(false)
		}
		st.states(query.States).array(len(query.Targets))
		for _, target := range query.Targets {
			st.tag(target)
		}
		return st.bytes(query.From[:timeSize]).key(query.From.Key()).int(query.Limit).flag(query.Direction == store.Forward)
	})
	for indexes := fieldsOf(reply); len(indexes) > 0; {
		for members := indexes.list(); len(members) > 0; {
			member := packed(members.text())
			if byKey {
				member.take(len(query.Key))
			}
			entries = append(entries, member.entry())
		}
	}
	if err != nil || !query.OfWorkspace {
		return entries, err
	}
	unlisted, err := s.searchUnlisted(ctx, query)
	return append(entries, unlisted...), err
}

// searchUnlisted finds a workspace's entries among the delivered records, which its index may leave out.
func (s *Store) searchUnlisted(ctx context.Context, query store.Query) (entries []store.Entry, _ error) {
	reply, err := s.do(ctx, func() *step { return s.step("log", "unlisted") })
	if err != nil {
		return nil, err
	}
	f := fieldsOf(reply)
	// The search leaves out all that came after the last such record.
	end, later := store.PositionOf(f.int64()+1, store.Key{}), &query.From
	if query.Direction == store.Forward {
		later = &query.To
	}
	if store.Forward.Compare(end, *later) < 0 {
		*later = end
	}
	for tags := f.list(); len(tags) > 0; {
		found, err := s.searchTarget(ctx, query, tags.text())
		if err != nil {
			return nil, err
		}
		entries = append(entries, found...)
	}
	return entries, nil
}

// searchStep is how many entries one step of a search reads, so that events can come between.
const searchStep = 4000

func (s *Store) searchTarget(ctx context.Context, query store.Query, tag string) (entries []store.Entry, _ error) {
	for from := query.From; len(entries) < query.Limit && query.Direction.Compare(from, query.To) < 0; {
		reply, err := s.do(ctx, func() *step {
			st := s.step("log", "search").expecting(usualReply).indexKey(query.Key).text(tag)
			return st.bytes(from[:timeSize]).key(from.Key()).int(searchStep).flag(query.Direction == store.Forward)
		})
		if err != nil {
			return nil, err
		}
		f := fieldsOf(reply)
		for found := f.list(); len(found) > 0; {
			entry := packed(found.text())
			entries = append(entries, entry.entry())
		}
		last := packed(f.text())
		if last == "" {
			break
		}
		from = last.position()
	}
	return entries, nil
}

// Records implements store.Log.
func (s *Store) Records(ctx context.Context, keys []store.Key) (records []store.Record, _ error) {
	for chunk := range slices.Chunk(keys, keysAtOnce) {
		found, err := s.readRecords(ctx, func() *step { return s.step("log", "records").expecting(len(chunk) * usualRecord).keys(chunk) })
		if err != nil {
			return nil, err
		}
		records = append(records, found...)
	}
	return records, nil
}

// Siblings implements store.Log.
func (s *Store) Siblings(ctx context.Context, key store.Key) ([]store.Record, error) {
	return s.readRecords(ctx, func() *step { return s.step("log", "siblings").expecting(usualRecord).key(key) })
}

func (s *Store) readRecords(ctx context.Context, build func() *step) (records []store.Record, _ error) {
	reply, err := s.do(ctx, build)
	for found := fieldsOf(reply); len(found) > 0 && err == nil; {
		var record store.Record
		record, err = found.record()
		records = append(records, record)
	}
	return records, err
}

// Apply implements store.Log.
func (s *Store) Apply(ctx context.Context, change store.Change, keys []store.Key, policy store.RetentionPolicy) ([]store.Key, error) {
	defer s.wakeAll()
	var changed []store.Key
	for chunk := range slices.Chunk(keys, keysAtOnce) {
		reply, err := s.do(ctx, func() *step {
			st := s.step("actions", "apply").expecting(usualReply).text(string(change.Action)).states(change.States)
			return st.flag(change.Force).duration(policy.IDs).routes(change.Routes).keys(chunk).labels(change, chunk)
		})
		if err != nil {
			return changed, err
		}
		for f := fieldsOf(reply); len(f) > 0; {
			changed = append(changed, parseKey(f.text()))
		}
	}
	return changed, nil
}

// Expire implements store.Log.
func (s *Store) Expire(ctx context.Context, keep time.Duration) error {
	for {
		more, err := s.do(ctx, func() *step { return s.step("room", "expire").expecting(0).duration(keep) })
		if more == nil {
			return err
		}
	}
}

// Scrub implements store.Log. Redis's files are its own to rewrite; docs/redis.md says how to have it do so.
func (s *Store) Scrub(context.Context) error { return nil }
