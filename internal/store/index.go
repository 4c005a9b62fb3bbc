package store

import "crypto/sha256"

// IndexKey is a short hash of a field and its value. It names an index of the log, or a queue.
type IndexKey [6]byte

func indexKeyOf(field byte, value string) IndexKey {
	sum := sha256.Sum256(append(append(make([]byte, 0, 64), field), value...))
	return IndexKey(sum[:])
}

// TypeKey stands for an event type.
func TypeKey(eventType string) IndexKey { return indexKeyOf('t', eventType) }

// WorkspaceKey names the index of one workspace's events.
func WorkspaceKey(workspace string) IndexKey { return indexKeyOf('w', workspace) }

func idKey(id string) IndexKey { return indexKeyOf('i', id) }

// IndexKeys names the indexes that list the event whatever its state, joined. That of its workspace is first.
func (e Event) IndexKeys() (keys []byte) {
	if e.Workspace != "" {
		key := WorkspaceKey(e.Workspace)
		keys = append(keys, key[:]...)
	}
	// A signed id needs no index: it leads straight to the key.
	if e.ID != "" && KeyOf(e.ID) != e.EventKey() {
		key := idKey(e.ID)
		keys = append(keys, key[:]...)
	}
	return keys
}

// SubtypeMark comes between the type and the subtype in an index's entry.
const SubtypeMark = "\x00"

// FullType is the event's type as an index's entry has it.
func (e Event) FullType() string {
	if e.Subtype == "" {
		return e.Type
	}
	return e.Type + SubtypeMark + e.Subtype
}

// Entry is one line of an index. It has the type, so that a search by type reads only the records that match.
type Entry struct {
	Position Position
	FullType string
}

// Query asks for the entries that come next in some of the log's indexes.
type Query struct {
	// Key names the index to read. If it is zero, those of the States are read, for each of the Targets or else for all.
	Key IndexKey
	// OfWorkspace says that the Key is a workspace's.
	OfWorkspace bool
	States      []State
	Targets     []Target

	Direction Direction
	// The entries are those beyond From. None is needed beyond To.
	From, To Position
	// Limit is how many entries are needed from each index. There may be more, and one may come twice.
	Limit int
}
