package tercettest

// AddBroker starts one more broker, and returns its id.
func (c *Cluster) AddBroker(options ...Option) int {
	c.t.Helper()
	var added struct{ ID int }
	c.must(c.Post("add-broker", Params{}.with(options), &added))
	return added.ID
}

// RemoveBroker takes a broker out for good. It must have no replicas, unless [Drain] is to move them first.
func (c *Cluster) RemoveBroker(target string, options ...Option) {
	c.t.Helper()
	c.must(c.Post("remove-broker", Params{"target": target}.with(options), nil))
}

// Restart stops nodes, or "all", and starts them again.
func (c *Cluster) Restart(target string, options ...Option) {
	c.t.Helper()
	c.must(c.Post("restart", Params{"target": target}.with(options), nil))
}
