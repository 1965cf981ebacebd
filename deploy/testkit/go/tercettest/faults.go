package tercettest

import (
	"errors"
	"slices"
	"time"
)

// Fault is a fault that is in force. To scope it, defer its Close or use During.
type Fault struct {
	// IDs has one for each node or link that the target named.
	IDs []int
	// Brokers are the brokers that the target named.
	Brokers []int

	cluster *Cluster
	own     []int // The IDs that were not in force already.
}

// Broker returns the one broker that the target named.
func (f *Fault) Broker() int {
	f.cluster.t.Helper()
	if len(f.Brokers) != 1 {
		f.cluster.t.Fatalf("the fault is on brokers %v, not on exactly one", f.Brokers)
	}
	return f.Brokers[0]
}

// WaitHits waits for proof that it fired: so many hits on each node or link. It may have been healed since.
func (f *Fault) WaitHits(hits int) {
	f.cluster.t.Helper()
	for _, id := range f.IDs {
		f.cluster.wait("hits", Params{"id": id, "hits": hits})
	}
}

// Heal lifts it, and starts again a node that it took down.
func (f *Fault) Heal() {
	f.cluster.t.Helper()
	f.lift(f.IDs)
}

// Close ends its scope: it heals the fault, unless that was in force before.
func (f *Fault) Close() {
	f.cluster.t.Helper()
	f.lift(f.own)
}

func (f *Fault) lift(ids []int) {
	f.cluster.t.Helper()
	var failures error
	for _, id := range ids {
		failures = errors.Join(failures, f.cluster.Post("heal", Params{"id": id}, nil))
	}
	f.cluster.must(failures)
}

// During runs body, and then closes the fault however body ended.
func (f *Fault) During(body func(*Fault)) {
	f.cluster.t.Helper()
	defer f.Close()
	body(f)
}

// Inject causes any fault of the control API, with any of its options.
func (c *Cluster) Inject(route string, params Params) *Fault {
	c.t.Helper()
	var injected struct {
		Faults []struct {
			ID     int
			Broker *int
		}
		Repeated []struct {
			ID    int
			Until *int64 `json:"until_ms"`
		}
	}
	c.must(c.Post(route, params, &injected))
	fault := &Fault{cluster: c}
	for _, one := range injected.Faults {
		fault.IDs = append(fault.IDs, one.ID)
		if one.Broker != nil {
			fault.Brokers = append(fault.Brokers, *one.Broker)
		}
	}
	fault.own = slices.Clone(fault.IDs)
	for _, before := range injected.Repeated {
		fault.own = slices.DeleteFunc(fault.own, func(id int) bool { return id == before.ID && before.Until == nil })
	}
	return fault
}

// Stall stops its fetching as a follower. It still heartbeats, and serves what it leads.
func (c *Cluster) Stall(target string, options ...Option) *Fault {
	c.t.Helper()
	return c.Inject("stall", Params{"target": target}.with(options))
}

// Kill sends it SIGKILL.
func (c *Cluster) Kill(target string, options ...Option) *Fault {
	c.t.Helper()
	return c.Inject("kill", Params{"target": target}.with(options))
}

// Stop ends it by controlled shutdown.
func (c *Cluster) Stop(target string, options ...Option) *Fault {
	c.t.Helper()
	return c.Inject("stop", Params{"target": target}.with(options))
}

// Pause sends it SIGSTOP.
func (c *Cluster) Pause(target string, options ...Option) *Fault {
	c.t.Helper()
	return c.Inject("pause", Params{"target": target}.with(options))
}

// Powercut kills it, and loses what it had not synced.
func (c *Cluster) Powercut(target string, options ...Option) *Fault {
	c.t.Helper()
	return c.Inject("powercut", Params{"target": target}.with(options))
}

// Wipe kills a node, and loses its disk.
func (c *Cluster) Wipe(target string, options ...Option) *Fault {
	c.t.Helper()
	return c.Inject("wipe", Params{"target": target}.with(options))
}

// Isolate cuts it from every other node, but not from clients.
func (c *Cluster) Isolate(target string, options ...Option) *Fault {
	c.t.Helper()
	return c.Inject("isolate", Params{"target": target}.with(options))
}

// Cut silences a link. Either side may be "clients".
func (c *Cluster) Cut(a, b string, options ...Option) *Fault {
	c.t.Helper()
	return c.Inject("cut", Params{"from": a, "to": b}.with(options))
}

// Slow delays each message on a link, unless latency is 0. Either side may be "clients".
func (c *Cluster) Slow(a, b string, latency time.Duration, options ...Option) *Fault {
	c.t.Helper()
	return c.Inject("slow", Params{"from": a, "to": b, "latency_ms": latency.Milliseconds()}.withoutZeros().with(options))
}

// DiskFull makes its writes hit ENOSPC.
func (c *Cluster) DiskFull(target string, options ...Option) *Fault {
	c.t.Helper()
	return c.Inject("disk", Params{"target": target, "mode": "full"}.with(options))
}

// DiskFail makes its writes hit EIO.
func (c *Cluster) DiskFail(target string, options ...Option) *Fault {
	c.t.Helper()
	return c.Inject("disk", Params{"target": target, "mode": "fail"}.with(options))
}

// DiskSlow makes its writes take longer.
func (c *Cluster) DiskSlow(target string, latency time.Duration, options ...Option) *Fault {
	c.t.Helper()
	return c.Inject("disk", Params{"target": target, "mode": "slow", "latency_ms": latency.Milliseconds()}.with(options))
}

// Rule says which requests to interfere with, and how.
type Rule struct {
	// API is such as "Produce".
	API string
	// These narrow what matches. Broker is a target.
	Broker, Topic, Group, TransactionalID, ClientID, User string
	// Partition is one of Topic. Percent is a share of the matches, picked at random.
	Partition *int
	Percent   int
	// Skip lets the first so many matches pass, and Times limits the firings. Both count per broker, unless ClusterWide.
	Skip, Times int
	ClusterWide bool

	// Set one of Error, Delay, Hold, Throttle, DropRequest and DropResponse. With AfterApply, the request is carried
	// out before it is answered with Error, or before its answer is held.
	Error        string
	AfterApply   bool
	Delay        time.Duration
	Hold         bool
	Throttle     time.Duration
	DropRequest  bool
	DropResponse bool
}

// Rule interferes with clients' requests.
func (c *Cluster) Rule(rule Rule, options ...Option) *Fault {
	c.t.Helper()
	params := Params{
		"api": rule.API, "broker": rule.Broker, "topic": rule.Topic, "group": rule.Group, "client_id": rule.ClientID,
		"transactional_id": rule.TransactionalID, "skip": rule.Skip, "times": rule.Times,
		"error": rule.Error, "after_apply": rule.AfterApply,
		"delay_ms": rule.Delay.Milliseconds(), "drop_request": rule.DropRequest, "drop_response": rule.DropResponse,
		"percent": rule.Percent, "cluster_wide": rule.ClusterWide, "hold": rule.Hold,
		"throttle_ms": rule.Throttle.Milliseconds(), "user": rule.User,
	}.withoutZeros()
	if rule.Partition != nil {
		params["partition"] = *rule.Partition
	}
	return c.Inject("rule", params.with(options))
}

// Heal lifts every fault, and starts every node that is down.
func (c *Cluster) Heal() {
	c.t.Helper()
	c.must(c.Post("heal", nil, nil))
}

// Start starts a node that is down.
func (c *Cluster) Start(target string) {
	c.t.Helper()
	c.must(c.Post("start", Params{"target": target}, nil))
}

// Resume lets a paused node run again.
func (c *Cluster) Resume(target string) {
	c.t.Helper()
	c.must(c.Post("resume", Params{"target": target}, nil))
}

// Evict expires a group's members now, forcing a rebalance.
func (c *Cluster) Evict(group string, options ...Option) {
	c.t.Helper()
	c.must(c.Post("evict", Params{"group": group}.with(options), nil))
}
