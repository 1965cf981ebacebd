package tercettest

import "strings"

// splitUsers takes out each --user, since anyone on the machine can read a command line.
func splitUsers(all []string) (flags, users []string) {
	for i := 0; i < len(all); i++ {
		if user, found := strings.CutPrefix(all[i], "--user="); found {
			users = append(users, user)
		} else if all[i] == "--user" && i+1 < len(all) {
			i++
			users = append(users, all[i])
		} else {
			flags = append(flags, all[i])
		}
	}
	return flags, users
}

// ClientConfig returns all that a client needs to connect as this user, or with "" as the first. The names are
// librdkafka's, such as "sasl.username" and "ssl.ca.location".
func (c *Cluster) ClientConfig(user string, options ...Option) map[string]string {
	c.t.Helper()
	query := Params{"user": user}.withoutZeros().with(options).query()
	var settings struct{ Librdkafka map[string]string }
	c.must(c.Get("client-config", query, &settings))
	return settings.Librdkafka
}

// Certificate has a broker, or "all", show one that is "expired", "wrong-name", "untrusted" or "rotated", and closes
// its connections.
func (c *Cluster) Certificate(target, flaw string, options ...Option) *Fault {
	c.t.Helper()
	return c.Inject("certificate", Params{"target": target, "flaw": flaw}.with(options))
}

// Revoke refuses a user's logins, and closes its connections.
func (c *Cluster) Revoke(user string, options ...Option) *Fault {
	c.t.Helper()
	return c.Inject("revoke", Params{"user": user}.with(options))
}

// Deny takes an operation on a topic, such as "Write", away from a user.
func (c *Cluster) Deny(user, operation, topic string, options ...Option) *Fault {
	c.t.Helper()
	return c.Inject("deny", Params{"user": user, "operation": operation, "topic": topic}.with(options))
}

// DenyWith takes away from a user what the options name: a resource, and an operation or else all.
func (c *Cluster) DenyWith(user string, options ...Option) *Fault {
	c.t.Helper()
	return c.Inject("deny", Params{"user": user}.with(options))
}

// QuotaWith sets the quota that the options describe.
func (c *Cluster) QuotaWith(options ...Option) *Fault {
	c.t.Helper()
	return c.Inject("quota", Params{}.with(options))
}

// Quota lets a user write so many bytes a second to each broker, and read as many.
func (c *Cluster) Quota(user string, rate int, options ...Option) *Fault {
	c.t.Helper()
	return c.Inject("quota", Params{"user": user, "producer_byte_rate": rate, "consumer_byte_rate": rate}.with(options))
}
