// Package tercettest gives a test a throw-away Tercet cluster, with faults as scopes.
//
// A method that fails ends the test with the cluster's own message, so call it from the test's goroutine.
// [Cluster.Get] and [Cluster.Post] return an error instead, and may be called from any.
//
// A target is "3", "broker-3", "controller-2", "controller", "leader:orders-0", "follower:orders-0",
// "followers:orders-0", "rack:NAME", "coordinator:GROUP" or "transaction-coordinator:ID"; or a list of them, as in
// "1,2". A partition is "orders-0".
package tercettest

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// How long an answer may take, on top of the wait that was asked for.
const patience = 2 * time.Minute

// Cluster is a running cluster.
type Cluster struct {
	// Bootstrap is a client's bootstrap.servers, and Addresses is the same as a list.
	Bootstrap string
	Addresses []string
	// ControlURL is the address of the control API.
	ControlURL string
	// Dir holds the data.
	Dir string
	// WaitTimeout is how long each wait may last. It starts as 30 seconds.
	WaitTimeout time.Duration

	t         testing.TB
	binary    string
	token     string
	transport *http.Transport // Not the default one, which uses any proxy that the environment names.
}

// Start starts a cluster on free ports, with any flags of `tercet up`, such as "--set=min.insync.replicas=1".
// It ends with the test. If that failed, the recent events are logged and the data is kept.
func Start(t testing.TB, flags ...string) *Cluster {
	t.Helper()
	c, stop := launch(t, flags)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(c.PostMortem())
		}
		stop()
	})
	return c
}

// launch starts a cluster, which ends with stop or else with this process.
func launch(t testing.TB, flags []string) (c *Cluster, stop func()) {
	t.Helper()
	name := os.Getenv("TERCET_BIN")
	if name == "" {
		name = "tercet"
	}
	binary, err := exec.LookPath(name)
	if err != nil {
		t.Fatalf("cannot find %s: install Tercet as its docs/deployment.md says, or set TERCET_BIN to the binary", name)
	}
	c = &Cluster{WaitTimeout: 30 * time.Second, t: t, binary: binary, transport: &http.Transport{}}

	var stderr bytes.Buffer
	flags, users := splitUsers(flags)
	up := exec.Command(binary, append([]string{"up", "--ephemeral", "--json"}, flags...)...)
	if users != nil {
		up.Env = append(os.Environ(), "TERCET_USERS="+strings.Join(users, "\n"))
	}
	up.Stderr = &stderr
	stdin, err := up.StdinPipe()
	c.must(err)
	stdout, err := up.StdoutPipe()
	c.must(err)
	c.must(up.Start())
	reap := func() error {
		stdin.Close()
		defer time.AfterFunc(patience, func() { up.Process.Kill() }).Stop()
		return up.Wait()
	}

	var ready struct{ Dir, Bootstrap, Control, Token string }
	line, _ := bufio.NewReader(stdout).ReadBytes('\n')
	if json.Unmarshal(line, &ready) != nil || ready.Control == "" {
		err := reap()
		t.Fatalf("tercet did not start (%v): %s%s", err, &stderr, line)
	}
	c.Dir, c.ControlURL, c.token = ready.Dir, ready.Control, ready.Token
	c.Bootstrap, c.Addresses = ready.Bootstrap, strings.Split(ready.Bootstrap, ",")
	return c, func() {
		c.transport.CloseIdleConnections()
		if err := reap(); err != nil {
			fmt.Fprintf(os.Stderr, "tercet did not stop cleanly (%v): %s\n", err, &stderr)
		}
	}
}

// PostMortem keeps the data, and returns the recent events and where the data is.
func (c *Cluster) PostMortem() string {
	if err := c.Post("keep", nil, nil); err != nil {
		return fmt.Sprint("Tercet has no events to show: ", err)
	}
	return c.recentEvents() + "Tercet's data is kept in " + c.Dir
}

func (c *Cluster) recentEvents() string {
	var summary struct{ Text string }
	if err := c.Get("events/summary", nil, &summary); err != nil {
		return fmt.Sprintln("Tercet has no events to show:", err)
	}
	return "Tercet's recent events:\n" + summary.Text
}

// Error is a refusal by the control API.
type Error struct {
	// Kind is such as "unknown_target" or "timed_out".
	Kind string
	// Message is the cause. After a timeout it goes on to the last state and recent events.
	Message string
	// Choices is what would have been accepted, when something was unknown.
	Choices []string
}

func (e *Error) Error() string { return e.Message }

type event struct{ Text string }

func texts(events []event) (lines []string) {
	for _, event := range events {
		lines = append(lines, event.Text)
	}
	return lines
}

// Params is the body of a request to the control API.
type Params map[string]any

// withoutZeros leaves out the options that were not set.
func (p Params) withoutZeros() Params {
	for name, value := range p {
		switch value {
		case "", 0, int64(0), false:
			delete(p, name)
		}
	}
	return p
}

// Get makes any GET of the control API, such as "status", and decodes the answer into result unless that is nil.
func (c *Cluster) Get(route string, query url.Values, result any) error {
	wait, _ := time.ParseDuration(query.Get("timeout_ms") + "ms")
	return c.request(http.MethodGet, route+"?"+query.Encode(), nil, wait, result)
}

// Post makes any POST of the control API, such as "why", and decodes the answer into result unless that is nil.
func (c *Cluster) Post(route string, params Params, result any) error {
	if params == nil {
		params = Params{}
	}
	body, err := json.Marshal(params)
	if err != nil {
		return err
	}
	wait, _ := time.ParseDuration(fmt.Sprint(params["timeout_ms"], "ms"))
	return c.request(http.MethodPost, route, bytes.NewReader(body), wait, result)
}

func (c *Cluster) request(method, path string, body io.Reader, wait time.Duration, result any) error {
	request, err := http.NewRequest(method, c.ControlURL+"/v1/"+path, body)
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	client := http.Client{Transport: c.transport, Timeout: wait + patience}
	response, err := client.Do(request)
	if err != nil {
		return fmt.Errorf("the cluster did not answer: %w", err)
	}
	defer response.Body.Close()
	if response.StatusCode >= 400 {
		return refusal(response)
	}
	if result == nil {
		result = &struct{}{}
	}
	return json.NewDecoder(response.Body).Decode(result)
}

func refusal(response *http.Response) error {
	var failure struct {
		Error struct {
			Error
			LastState    []string `json:"last_state"`
			RecentEvents []event  `json:"recent_events"`
			Folded       string
		}
	}
	if err := json.NewDecoder(response.Body).Decode(&failure); err != nil {
		return fmt.Errorf("the cluster answered %s: %w", response.Status, err)
	}
	found := failure.Error
	lines := append(append([]string{found.Message}, found.LastState...), texts(found.RecentEvents)...)
	if found.Folded != "" {
		lines = append(lines, found.Folded)
	}
	found.Message = strings.Join(lines, "\n  ")
	return &found.Error
}

func (c *Cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

// Run runs a tercet command on this cluster, and returns what it printed.
func (c *Cluster) Run(args ...string) string {
	c.t.Helper()
	var stderr bytes.Buffer
	command := exec.Command(c.binary, append([]string{"--dir", c.Dir}, args...)...)
	command.Stderr = &stderr
	stdout, err := command.Output()
	if err != nil {
		c.t.Fatalf("tercet %s failed (%v): %s%s", strings.Join(args, " "), err, &stderr, stdout)
	}
	return string(stdout)
}

// Topic describes a topic. What is left zero takes the cluster's default.
type Topic struct {
	Name              string
	Partitions        int
	ReplicationFactor int
	// Assignment lists each partition's brokers, leader first.
	Assignment [][]int
	Configs    map[string]string
}

// CreateTopic creates a topic. If it exists already, it must match all that topic sets.
func (c *Cluster) CreateTopic(topic Topic) {
	c.t.Helper()
	params := Params{"partitions": topic.Partitions, "replication_factor": topic.ReplicationFactor}.withoutZeros()
	params["name"] = topic.Name
	if topic.Assignment != nil {
		params["assignment"] = topic.Assignment
	}
	if topic.Configs != nil {
		params["configs"] = topic.Configs
	}
	c.must(c.Post("topics", params, nil))
}

// Roll seals the active segment of every replica.
func (c *Cluster) Roll(topic string) {
	c.t.Helper()
	c.must(c.Post("roll", Params{"topic": topic}, nil))
}

// Compact makes one pass of the cleaner on every replica.
func (c *Cluster) Compact(topic string) {
	c.t.Helper()
	c.must(c.Post("compact", Params{"topic": topic}, nil))
}

// Retain applies retention on every replica.
func (c *Cluster) Retain(topic string) {
	c.t.Helper()
	c.must(c.Post("retain", Params{"topic": topic}, nil))
}

// Warp ages all that is stored, and lets retention and the cleaner catch up.
func (c *Cluster) Warp(by time.Duration) {
	c.t.Helper()
	c.must(c.Post("warp", Params{"by_ms": by.Milliseconds()}, nil))
}
