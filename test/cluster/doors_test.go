//go:build cluster

package cluster

import (
	"path"
	"reflect"
	"runtime"
	"testing"
	"time"
)

func TestEveryDoorWorksBehindARoundRobinBalancer(t *testing.T) {
	t.Parallel()
	m := newMall(t)
	// The steps share a cluster, since one takes seconds to start. The last ones break it.
	for _, step := range []func(*mall){
		clientsOfEveryKindAreAskedAndHeard,
		aSessionHearsOfUpdatesAndEndsEverywhere,
		aReSentWriteJoinsAndTwinsBothRun,
		tasksAreFollowedAndCancelled,
		aBrokenStreamIsResumed,
		tokensAreSpreadOverTheNodes,
		aLoginLinkWorksOnce,
		aLoginToAServerHoldsOnEveryNode,
		aCallersOwnServerIsUsedWhereItWasLent,
		aDrainingHomeFinishesItsCalls,
		aFrozenHomeLosesItsClientsAndItsLocks,
		aDeadNodesCallerRejoins,
	} {
		name, began := path.Ext(runtime.FuncForPC(reflect.ValueOf(step).Pointer()).Name())[1:], time.Now()
		t.Log(name)
		step(m)
		t.Log("took", time.Since(began).Round(time.Millisecond))
	}
}
