package tercettest

import "strings"

// Request is one request of a client, and what came of it.
type Request struct {
	API      string
	Broker   int
	ClientID string `json:"client_id"`
	// Outcome is such as "answered" or "connection_closed".
	Outcome string
	// Error is Kafka's name for the first error in the answer, or empty.
	Error           string
	Group           string
	TransactionalID string `json:"transactional_id"`
	Entries         []struct {
		Topic            string
		Partition        int
		Offset, Sequence *int64
		Records          int
		Error            string
	}
	// Text is the line that `tercet trace` prints.
	Text string
}

// Client is a client, with the settings that its requests reveal.
type Client struct {
	ClientID string `json:"client_id"`
	Library  string
	// Acks has each that it has written with; -1 is all.
	Acks           []int
	Idempotent     bool
	Writes, Groups []string
	Warnings       []struct{ Kind, Text string }
}

// Trace returns clients' requests of these kinds in order, or of all kinds but heartbeats and empty fetches.
func (c *Cluster) Trace(apis ...string) []Request {
	c.t.Helper()
	return c.TraceWith(APIs(strings.Join(apis, ",")))
}

// TraceWith returns the requests that the options select, in order.
func (c *Cluster) TraceWith(options ...Option) []Request {
	c.t.Helper()
	query := Params{}.with(options).withoutZeros().query()
	var trace struct {
		Requests []Request
		Missed   int
		Silent   []string
	}
	c.must(c.Get("trace", query, &trace))
	if trace.Missed > 0 || len(trace.Silent) > 0 {
		c.t.Fatalf("the trace is incomplete: %d requests are gone, and %v did not answer", trace.Missed, trace.Silent)
	}
	return trace.Requests
}

// Clients returns who is connected, or has been.
func (c *Cluster) Clients() []Client {
	c.t.Helper()
	var list struct{ Clients []Client }
	c.must(c.Get("clients", nil, &list))
	return list.Clients
}
