package tercettest

import (
	"fmt"
	"net/url"
	"time"
)

// Option adds to a call. One that the call does not take ends the test, with a message that names those it does.
type Option struct {
	name  string
	value any
}

func (p Params) with(options []Option) Params {
	for _, option := range options {
		p[option.name] = option.value
	}
	return p
}

func (p Params) query() url.Values {
	query := url.Values{}
	for name, value := range p {
		query.Set(name, fmt.Sprint(value))
	}
	return query
}

// For heals a fault by itself after so long.
func For(span time.Duration) Option { return Option{"for_ms", span.Milliseconds()} }

// OfTopic narrows a stall, a denial or a trace to a topic.
func OfTopic(name string) Option { return Option{"topic", name} }

// OfPartition narrows a stall or a read to a partition.
func OfPartition(number int) Option { return Option{"partition", number} }

// Torn has a power cut keep a random part of what was not synced.
func Torn() Option { return Option{"torn", true} }

// OneWay spares what goes from the second end of a link to the first.
func OneWay() Option { return Option{"one_way", true} }

// Jitter delays each message on a slow link by up to so much more.
func Jitter(span time.Duration) Option { return Option{"jitter_ms", span.Milliseconds()} }

// LossPercent loses so many messages in a hundred on a slow link.
func LossPercent(number int) Option { return Option{"loss_percent", number} }

// Rate limits a slow link to so many bytes a second.
func Rate(number int64) Option { return Option{"rate", number} }

// AtBytes lets a full disk hold so much.
func AtBytes(number int64) Option { return Option{"at_bytes", number} }

// KeepConnections spares open connections from a certificate or a revocation.
func KeepConnections() Option { return Option{"keep_connections", true} }

// Operation narrows a denial to an operation, such as Write.
func Operation(name string) Option { return Option{"operation", name} }

// Group narrows a denial or a trace to a group.
func Group(name string) Option { return Option{"group", name} }

// TransactionalID narrows a denial or a trace to a transactional id.
func TransactionalID(name string) Option { return Option{"transactional_id", name} }

// ClusterResource aims a denial at the cluster.
func ClusterResource() Option { return Option{"cluster", true} }

// User names the user of a quota, a trace or a client's settings.
func User(name string) Option { return Option{"user", name} }

// ClientID narrows a quota or a trace to a client id.
func ClientID(name string) Option { return Option{"client_id", name} }

// ProduceRate is a quota on writing, in bytes a second.
func ProduceRate(number int64) Option { return Option{"producer_byte_rate", number} }

// ConsumeRate is a quota on reading, in bytes a second.
func ConsumeRate(number int64) Option { return Option{"consumer_byte_rate", number} }

// RequestPercentage is a quota on a thread's time.
func RequestPercentage(number int) Option { return Option{"request_percentage", number} }

// Member narrows an eviction to a member, instance or client id.
func Member(name string) Option { return Option{"member", name} }

// Mechanism chooses how a client logs in, such as SCRAM-SHA-512.
func Mechanism(name string) Option { return Option{"mechanism", name} }

// Listener chooses the listener that a client connects to.
func Listener(name string) Option { return Option{"listener", name} }

// APIs narrows a trace to these kinds of request, such as Produce,Fetch.
func APIs(name string) Option { return Option{"api", name} }

// Errors narrows a trace to the requests that failed.
func Errors() Option { return Option{"errors", true} }

// From begins the read of a partition at an offset.
func From(number int64) Option { return Option{"from", number} }

// Count has a read wait for at least so many records.
func Count(number int) Option { return Option{"count", number} }

// Uncommitted has a read include aborted and open transactions.
func Uncommitted() Option { return Option{"uncommitted", true} }

// Rack is where an added broker goes.
func Rack(name string) Option { return Option{"rack", name} }

// Drain moves a broker's replicas away before it is removed.
func Drain() Option { return Option{"drain", true} }

// Rolling restarts one node at a time, waiting for health each time.
func Rolling() Option { return Option{"rolling", true} }

// Timeout limits a removal, each wait of a rolling restart, or a read.
func Timeout(span time.Duration) Option { return Option{"timeout_ms", span.Milliseconds()} }
