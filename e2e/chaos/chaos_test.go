// Package chaos drives the real binary through seeded faults, and checks the
// promises from the sender's and the apps' own records.
package chaos

import (
	"os"
	"slices"
	"testing"

	"caddy-connect-verify/internal/testbed"
)

// scenario is one run: a sidecar on a store, and what happens to it.
type scenario struct {
	store     string
	instances int
	// binary is what the instances start with, and bug is the planted one that is switched on in it.
	binary, bug string
	endpoints   []endpoint
	// customers is how many each endpoint has. Failing customers are added to those, and the app refuses all their events.
	customers, failingCustomers int
	// Each fault comes amid a round of events. They are shuffled, unless inOrder is set.
	faults  []fault
	inOrder bool
}

// size scales the scenarios. `make chaos` runs the long form.
type size struct {
	customers, kills, ofEachKind int
	// race puts the race detector in the binary on each back end, which would make the long form take hours.
	race bool
}

func chosenSize() size {
	if os.Getenv("CONNECT_VERIFY_CHAOS") == "long" {
		return size{customers: 10_000, kills: 20, ofEachKind: 3}
	}
	return size{customers: 150, kills: 2, ofEachKind: 1, race: true}
}

// deal returns the kills, and as many faults of each kind as of the others.
func (s size) deal(kinds ...[]fault) []fault {
	return slices.Concat(slices.Repeat([]fault{kill}, s.kills), slices.Repeat(slices.Concat(kinds...), s.ofEachKind))
}

// expectPromisesKept runs a scenario on a binary with no bug.
func expectPromisesKept(t *testing.T, s scenario) {
	t.Helper()
	result := run(t, s)
	for _, violation := range result.violations[:min(len(result.violations), 20)] {
		t.Error(violation)
	}
	if result.withheld == 0 || result.markedLate == 0 {
		t.Error("the sender's disorder never reached the sidecar")
	}
}

func instancesOn(store string) int {
	if store == "embedded" {
		return 1
	}
	return 2
}

func TestNoEventIsLostAndEveryCustomerEndsInTheRightState(t *testing.T) {
	t.Parallel()
	size := chosenSize()
	for store, ownFaults := range map[string][]fault{
		"embedded": {freezeInstance, damageStore},
		"redis":    {freezeInstance, freezeRedis, cutConnections, restartRedis, slowLink},
		"sentinel": {cutConnections, killMaster, freezeMaster},
		"cluster":  {cutConnections, killMaster, freezeMaster},
	} {
		t.Run(store, func(t *testing.T) {
			t.Parallel()
			binary := testbed.Binary
			if size.race && (store == "embedded" || store == "redis") {
				binary = testbed.RaceBinary
			}
			expectPromisesKept(t, scenario{
				store: store, instances: instancesOn(store), binary: binary(t),
				endpoints: allEndpoints, customers: size.customers, failingCustomers: 40,
				faults: size.deal(ownFaults, targetFaults, []fault{reload, restart, failApp, stopApp, stallApp, sendLarge}),
			})
		})
	}
}

func TestMovingBetweenStoresAndOntoCopiesKeepsThePromises(t *testing.T) {
	t.Parallel()
	for name, s := range map[string]scenario{
		"one instance": {
			store: "embedded", instances: 1,
			faults: []fault{moveToRestoredBackup, moveToNewRedis, moveToPromotedReplica, respellRedis, reload, moveToNewDataDir, reload},
		},
		"a fleet": {
			store: "redis", instances: 2,
			faults: []fault{moveToPromotedReplica, failApp, respellRedis, moveToNewRedis, reload},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s.binary = testbed.Binary(t)
			s.endpoints = allEndpoints
			s.customers = chosenSize().customers
			s.inOrder = true
			expectPromisesKept(t, s)
		})
	}
}

func TestARollingUpgradeFromTheLastReleaseKeepsThePromises(t *testing.T) {
	t.Parallel()
	for _, store := range []string{"embedded", "redis", "cluster"} {
		t.Run(store, func(t *testing.T) {
			t.Parallel()
			expectPromisesKept(t, scenario{
				store: store, instances: instancesOn(store), binary: testbed.ReleasedBinary(t),
				endpoints: []endpoint{inline, inbox}, customers: chosenSize().customers,
				faults: []fault{failApp, upgradeFleet, kill}, inOrder: true,
			})
		})
	}
}
