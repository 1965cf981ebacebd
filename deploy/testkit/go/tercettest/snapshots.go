package tercettest

import (
	"strings"
	"sync"
	"testing"
)

// Snapshot keeps the whole cluster's state.
func (c *Cluster) Snapshot(name string) {
	c.t.Helper()
	c.must(c.Post("snapshot", Params{"name": name}, nil))
}

// DeleteSnapshot frees its name and its room.
func (c *Cluster) DeleteSnapshot(name string) {
	c.t.Helper()
	c.must(c.Post("delete-snapshot", Params{"name": name}, nil))
}

// Restore goes back to a snapshot, on the same ports.
func (c *Cluster) Restore(name string) {
	c.t.Helper()
	c.must(c.Post("restore", Params{"name": name}, nil))
}

// Reset goes back to how the cluster began, on the same ports.
func (c *Cluster) Reset() {
	c.t.Helper()
	c.must(c.Post("reset", nil, nil))
}

type sharedCluster struct {
	turn    sync.Mutex
	cluster *Cluster
	stop    func()
}

var (
	sharedClusters sync.Map // By flags.
	sharedUsers    sync.Map // The name of the test whose turn it is, by flags.
)

// Shared returns one cluster for all the tests of this process that give the same flags. Each finds it as it began,
// on the same ports, and parallel tests take turns. If a test failed, the recent events are logged.
func Shared(t testing.TB, flags ...string) *Cluster {
	t.Helper()
	key := strings.Join(flags, "\x00")
	if user, found := sharedUsers.Load(key); found && strings.HasPrefix(t.Name()+"/", user.(string)+"/") {
		t.Fatalf("%s has this shared cluster already; use the one that it got", user)
	}
	found, _ := sharedClusters.LoadOrStore(key, &sharedCluster{})
	shared := found.(*sharedCluster)
	shared.turn.Lock()
	sharedUsers.Store(key, t.Name())
	t.Cleanup(func() {
		sharedUsers.Delete(key)
		shared.turn.Unlock()
	})
	if shared.cluster == nil {
		shared.cluster, shared.stop = launch(t, flags)
	}
	c := *shared.cluster
	c.t = t
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(c.recentEvents())
		}
		if err := c.Post("reset", nil, nil); err != nil {
			t.Error(err)
			shared.stop()
			shared.cluster = nil
		}
	})
	return &c
}
