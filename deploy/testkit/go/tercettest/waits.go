package tercettest

func (c *Cluster) wait(what string, params Params) (leader int) {
	c.t.Helper()
	var waited struct{ Leader int }
	params["timeout_ms"] = c.WaitTimeout.Milliseconds()
	c.must(c.Post("wait/"+what, params, &waited))
	return waited.Leader
}

// WaitHealthy waits until every node is up, every ISR is full and all brokers agree.
func (c *Cluster) WaitHealthy() {
	c.t.Helper()
	c.wait("healthy", Params{})
}

// WaitISR waits until the ISR is exactly these brokers.
func (c *Cluster) WaitISR(partition string, members ...int) {
	c.t.Helper()
	c.wait("isr", Params{"partition": partition, "members": members})
}

// WaitISRSize waits until the ISR has exactly so many members.
func (c *Cluster) WaitISRSize(partition string, size int) {
	c.t.Helper()
	c.wait("isr", Params{"partition": partition, "size": size})
}

// WaitISRWithout waits until a broker is out of the ISR.
func (c *Cluster) WaitISRWithout(partition string, broker int) {
	c.t.Helper()
	c.wait("isr", Params{"partition": partition, "without": broker})
}

// WaitLeader waits until the partition has a leader, and returns it.
func (c *Cluster) WaitLeader(partition string) int {
	c.t.Helper()
	return c.wait("leader", Params{"partition": partition})
}

// WaitLeaderOtherThan waits until another broker leads the partition, and returns it.
func (c *Cluster) WaitLeaderOtherThan(partition string, broker int) int {
	c.t.Helper()
	return c.wait("leader", Params{"partition": partition, "not": broker})
}

// WaitHighWatermark waits until the leader's high watermark is offset or more.
func (c *Cluster) WaitHighWatermark(partition string, offset int64) {
	c.t.Helper()
	c.wait("high-watermark", Params{"partition": partition, "offset": offset})
}

// WaitLogStart waits until the leader's log start offset is offset or more.
func (c *Cluster) WaitLogStart(partition string, offset int64) {
	c.t.Helper()
	c.wait("log-start", Params{"partition": partition, "offset": offset})
}

// WaitGroup waits until a group is stable with exactly so many members.
func (c *Cluster) WaitGroup(group string, members int) {
	c.t.Helper()
	c.wait("group", Params{"group": group, "members": members})
}

// WaitLag waits until a group's lag is lag or less.
func (c *Cluster) WaitLag(group string, lag int64) {
	c.t.Helper()
	c.wait("lag", Params{"group": group, "lag": lag})
}

// WaitTransaction waits until a transactional id is in a state, such as "Ongoing" or "CompleteCommit".
func (c *Cluster) WaitTransaction(transactionalID, state string) {
	c.t.Helper()
	c.wait("transaction", Params{"transactional_id": transactionalID, "state": state})
}

// CheckReport is what `tercet check` found.
type CheckReport struct {
	// OK is false if a record was lost, replicas differ, or something could not be judged that was not expected.
	OK bool `json:"ok"`
	// Complete is false if anything could not be judged, expected or not.
	Complete     bool   `json:"complete"`
	Acknowledged int64  `json:"acknowledged"`
	LostRecords  int64  `json:"lost_records"`
	Text         string `json:"text"`
}

// Check ends the test if an acknowledged record was lost, replicas differ or not all could be judged.
func (c *Cluster) Check() {
	c.t.Helper()
	c.CheckExpectingDown()
}

// CheckExpectingDown is as Check, but the replicas on these brokers need not be judged.
func (c *Cluster) CheckExpectingDown(targets ...string) {
	c.t.Helper()
	if report := c.CheckReportExpectingDown(targets...); !report.OK {
		c.t.Fatal(report.Text)
	}
}

// CheckReport returns what Check finds, for a test that expects a loss.
func (c *Cluster) CheckReport() CheckReport {
	c.t.Helper()
	return c.CheckReportExpectingDown()
}

// CheckReportExpectingDown returns what CheckExpectingDown finds.
func (c *Cluster) CheckReportExpectingDown(targets ...string) (report CheckReport) {
	c.t.Helper()
	// A nil slice would be sent as null.
	c.must(c.Post("check", Params{"expect_down": append([]string{}, targets...)}, &report))
	return report
}
