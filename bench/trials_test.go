package bench

import (
	"fmt"
	"sync"
	"testing"

	"caddy-connect-verify/internal/testbed"
)

// A trial takes one cost out of the product, and with it a promise, to show how much that cost
// holds back. It is only in a variant of the binary, where it applies to the endpoint of its name.
const (
	// noStore remembers nothing. It is on the embedded store.
	noStore = "no-store"
	// noLog remembers an inline event's id, and writes no record of it. It is on Redis.
	noLog = "no-log"
	// bareWrite makes an event's id and payload durable, and gives it no record, index entry or lane.
	bareWrite = "bare-write"
)

func inGo(trial, file, function, code string) testbed.Insertion {
	return testbed.Insertion{
		Files: "internal/store/embedded/" + file, Function: function,
		Code: fmt.Sprintf("if <receiver>.options.Name == %q {\n%s\n}", trial, code),
	}
}

func inLua(trial, file, function, code string) testbed.Insertion {
	return testbed.Insertion{
		Files: "internal/store/redisstore/lua/" + file, Function: function,
		Code: fmt.Sprintf("if meta.name == %q then %s end", trial, code),
	}
}

const admit = "return store.Admission{Verdict: store.Admitted}"

var trials = []testbed.Insertion{
	inGo(noStore, "gate.go", "Claim", admit+", nil"),
	inGo(noStore, "gate.go", "Settle", "return nil"),
	inGo(noStore, "gate.go", "Enqueue", admit+", nil"),

	inLua(noLog, "gate.lua", "settle", "ids.get(key) ids.finish(key, policy[GO.IDS], false) return false"),

	inGo(bareWrite, "transitions.go", "enqueue", `rec := <receiver>.record(<store.Arrival>.Event.Key)
		rec.Event.Arrived, rec.expiry = <receiver>.tick(), untilFinished
		<receiver>.storePayload(<store.Arrival>.Payload, rec)
		<receiver>.save(rec)
		`+admit),
	inLua(bareWrite, "gate.lua", "enqueue",
		"ids.get(key) ids.enter_inbox(key, owner) require('writes').set('p' .. key, payload) return GO.ADMITTED"),
}

var trialBuild struct {
	sync.Once
	path string
}

func trialBinary(b *testing.B) string {
	trialBuild.Do(func() { trialBuild.path = testbed.BuildVariant(b, "trials", trials...) })
	return trialBuild.path
}
