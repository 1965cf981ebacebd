"""The fixtures in deploy/testkit, installed and used as docs/testing.md says."""

import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness.common import ROOT, TERCET, TOOLS, run, until

SOURCE, BUILT = ROOT / "deploy/testkit", TOOLS / "testkit"
ADVICE = "run `cargo install --locked --path .` in Tercet's source, or set TERCET_BIN"

# A user's tests, in each language: one causes and heals every fault, and one fails on an unknown target.
PYTHON_TESTS = """
import shutil
import pytest
from tercet_testkit import Cluster, TercetError

def test_every_fault(tercet):
    tercet.create_topic("orders", assignment=[[1, 2, 3]], configs={"preallocate": False})
    for cause in [
        lambda: tercet.stall(3, topic="orders", partition=0), lambda: tercet.pause(3), lambda: tercet.isolate(3),
        lambda: tercet.cut(3, "clients", one_way=True), lambda: tercet.slow(3, 1, latency=0.01, rate=1 << 20),
        lambda: tercet.disk_full(3, at_bytes=1 << 30), lambda: tercet.disk_slow(3, latency=0.01),
        lambda: tercet.disk_fail(3), lambda: tercet.rule("Fetch", broker=3, delay=0.01, skip=1, times=1),
        lambda: tercet.stop(3), lambda: tercet.kill(3), lambda: tercet.powercut(3), lambda: tercet.wipe(3),
    ]:
        with cause() as fault:
            assert [it["id"] for it in tercet.get("faults")["faults"]] == fault.ids
        assert tercet.get("faults")["faults"] == []
    with pytest.raises(TercetError, match="(?s)orders-0.*\\n") as waited:
        tercet.wait_high_watermark("orders-0", 1, timeout=0.05)
    assert waited.value.kind == "timed_out"

def test_scopes_nest_and_check_must_judge(tercet):
    tercet.create_topic("orders", assignment=[[1, 2, 3]])
    with tercet.stall(3) as outer:
        with tercet.stall("follower:orders-0"):
            pass
        assert [it["id"] for it in tercet.get("faults")["faults"]] == outer.ids
    with tercet.rule("Produce", error="NOT_ENOUGH_REPLICAS", times=1):
        tercet.run("load", "orders")
        with pytest.warns(match="fired before"):
            tercet.rule("Produce", error="NOT_ENOUGH_REPLICAS", times=1)
    tercet.kill(3)
    with pytest.raises(AssertionError, match="broker-3 is down"):
        tercet.check()
    for down in 3, "broker-3", ["broker-3", 2]:
        tercet.check(expect_down=down)
    assert not tercet.check_report().ok and not tercet.check_report(expect_down=2).ok
    tercet.kill(1); tercet.kill(2)
    with pytest.raises(AssertionError, match="orders-0 could not be judged"):
        tercet.check(expect_down=[1, 2, 3])

@pytest.mark.parametrize("end, kept", [(pytest.fail, True), (pytest.skip, False)])
def test_pytests_own_outcomes(end, kept, capsys):
    with pytest.raises(end.Exception), Cluster(brokers=1, controllers=1) as cluster:
        end("so")
    assert cluster.dir.exists() == kept
    shutil.rmtree(cluster.dir, ignore_errors=True)

@pytest.mark.tercet(tls=True, sasl=True, users=["admin", "shop:hunter2"])
def test_secured(tercet):
    from confluent_kafka import Producer
    assert b"hunter2" not in open(f"/proc/{tercet.get('status')['pid']}/cmdline", "rb").read()
    errors, producer = [], Producer(tercet.client_config("shop"))
    with tercet.deny("shop", topic="orders", operation="Write"):
        producer.produce("orders", b"x", on_delivery=lambda error, _: errors.append(error.name()))
        producer.flush(60)
    assert errors == ["TOPIC_AUTHORIZATION_FAILED"]
    with tercet.certificate("all", "expired"), tercet.revoke("shop"), tercet.quota(user="shop", produce=1):
        assert len(tercet.get("faults")["faults"]) == 3

def test_refused_setting():
    with pytest.raises(TercetError, match="did not start.*min.insync.replicas"):
        Cluster(settings={"min.insync.replica": 1})

@pytest.mark.xfail
def test_expected_failure_keeps_nothing(tercet):
    assert False

def test_fails(tercet):
    with tercet.stall(3):
        tercet.run("load", "orders"); tercet.run("load", "orders", "--group=billing")
        tercet.stop(1)
        with pytest.raises(TercetError, match="Not shown: .* of __consumer_offsets"):
            tercet.wait_healthy(timeout=0.05)
        tercet.kill("leader:nowhere-0")
"""

PYTHON_MARKS = """
import pytest
from tercet_testkit import TercetError

mark = pytest.mark.tercet
pytestmark = mark(brokers=3, controllers=1, settings={"num.partitions": 2, "log.retention.ms": 1}, args=["--lenient"])

@mark(brokers=1, args=["--topic=orders", "--lenient"])
class TestMarks:
    @pytest.mark.parametrize("ms", [2, pytest.param(3, marks=mark(settings={"log.retention.ms": 3}))])
    @mark(settings={"log.retention.ms": 2})
    def test_add_up(self, tercet, ms):
        status = tercet.get("status")
        assert len(status["brokers"]) == len(status["controllers"]) == 1
        tercet.create_topic("orders", partitions=2, configs={"retention.ms": ms})
        with pytest.raises(TercetError, match=f"its partition count is 2, not 5, and its retention.ms is {ms}, not 9"):
            tercet.create_topic("orders", partitions=5, configs={"retention.ms": 9})
        tercet.create_topic("tiny", configs={"segment.bytes": 100})

def test_that_needs_no_cluster():
    assert mark.name == "tercet"

def test_fails(tercet):
    with tercet.stall(3):
        tercet.kill("leader:nowhere-0")
"""

GO_TESTS = """
package example

import ("fmt"; "strings"; "testing"; "time"; "tercet/tercettest")

// Takes the one failure that is expected.
type expecting struct { testing.TB; said *string }

func (e expecting) Fatal(args ...any) {
    if *e.said != "next" { e.TB.Fatal(args...) }
    *e.said = fmt.Sprint(args...)
}

func TestEveryFault(t *testing.T) {
    said := ""
    c := tercettest.Start(expecting{t, &said})
    c.CreateTopic(tercettest.Topic{Name: "orders", Assignment: [][]int{{1, 2, 3}}})
    inForce := func(want int) {
        var found struct{ Faults []any }
        if err := c.Get("faults", nil, &found); err != nil || len(found.Faults) != want { t.Fatal(err, found) }
    }
    for _, cause := range []func(string) *tercettest.Fault{
        c.Stall, c.Pause, c.Isolate, c.DiskFull, c.DiskFail, c.Stop,
        func(it string) *tercettest.Fault { return c.Cut(it, "clients") },
        func(it string) *tercettest.Fault { return c.Slow(it, "1", time.Millisecond) },
        func(it string) *tercettest.Fault { return c.DiskSlow(it, time.Millisecond) },
        func(it string) *tercettest.Fault { return c.Rule(tercettest.Rule{API: "Fetch", Broker: it, Delay: 1e6}) },
    } {
        cause("3").During(func(*tercettest.Fault) { inForce(1) })
        inForce(0)
    }
    c.Stall("3").During(func(*tercettest.Fault) { c.Stall("3").Close(); inForce(1) })
    c.WaitHealthy()
    first := 0
    c.Rule(tercettest.Rule{API: "Fetch", Percent: 5, Hold: true}).Close()
    c.Rule(tercettest.Rule{API: "Fetch", Throttle: 1e6}).Close()
    refusal := c.Rule(tercettest.Rule{
        API: "Produce", Topic: "orders", Partition: &first, Error: "NOT_ENOUGH_REPLICAS", Times: 1, ClusterWide: true})
    c.Run("load", "orders", "--count", "1"); refusal.Close()
    tried := c.Trace("Produce")
    if len(tried) != 2 || tried[0].Error == "" || *tried[1].Entries[0].Offset != 0 { t.Fatal(tried) }
    if clients := c.Clients(); clients[0].ClientID != "tercet" { t.Fatal(clients) }
    c.Wipe("3"); c.CheckExpectingDown("3")
    if c.CheckReport().OK || c.CheckReportExpectingDown("2").OK { t.Fatal("broker 3 was not judged") }
    c.Kill("1"); c.Powercut("2")
    inForce(3)
    said = "next"
    if c.Check(); !strings.Contains(said, "orders-0 could not be judged") { t.Fatal(said) }
}

func TestSecured(t *testing.T) {
    c := tercettest.Start(t, "--tls", "--sasl", "--user", "admin", "--user=shop:hunter2")
    if settings := c.ClientConfig("shop"); settings["sasl.password"] != "hunter2" { t.Fatal(settings) }
    c.Certificate("all", "rotated"); c.Revoke("shop"); c.Deny("shop", "Write", "orders"); c.Quota("shop", 1)
    if faults := c.Run("faults"); strings.Count(faults, "User:shop") != 2 { t.Fatal(faults) }
}

func TestFails(t *testing.T) {
    c := tercettest.Start(t)
    c.Stall("3").During(func(*tercettest.Fault) {
        c.Run("load", "orders"); c.Run("load", "orders", "--group=billing"); c.Stop("1")
        err := c.Post("wait/healthy", tercettest.Params{"timeout_ms": 50}, nil)
        if !strings.Contains(err.Error(), "Not shown") { t.Fatal(err) }
        c.Kill("leader:nowhere-0")
    })
}
"""

JAVA_TESTS = """
package example;

import static org.junit.jupiter.api.Assertions.*;
import java.time.Duration;
import java.util.*;
import java.util.function.Function;
import org.junit.jupiter.api.*;
import org.junit.jupiter.api.extension.*;
import tercet.testkit.*;

@ExtendWith(TercetExtension.class)
class UserTest {
    static int inForce(Cluster c) { return ((List<?>) c.get("faults").get("faults")).size(); }

    @Test void everyFault(Cluster c) {
        c.createTopic(Topic.named("orders").assignment(List.of(List.of(1, 2, 3))));
        var brief = Duration.ofMillis(1);
        for (var cause : List.<Function<String, Fault>>of(
                c::stall, c::pause, c::isolate, c::diskFull, c::diskFail, c::stop, it -> c.cut(it, "clients"),
                it -> c.slow(it, "1", brief), it -> c.diskSlow(it, brief),
                it -> c.rule(Rule.on("Fetch").broker(it).delay(brief)))) {
            try (var fault = cause.apply("3")) { assertEquals(fault.ids().size(), inForce(c)); }
            assertEquals(0, inForce(c));
        }
        try (var outer = c.stall("3")) { c.stall("3").close(); assertEquals(outer.ids().size(), inForce(c)); }
        c.waitHealthy();
        c.rule(Rule.on("Fetch").percent(5).hold()).close(); c.rule(Rule.on("Fetch").throttle(brief)).close();
        var refusal = Rule.on("Produce").topic("orders").partition(0).error("NOT_ENOUGH_REPLICAS");
        var once = c.rule(refusal.times(1).clusterWide());
        c.run("load", "orders", "--count", "1"); once.close();
        var errors = c.trace("Produce").stream().map(it -> "" + it.get("error")).toList();
        assertEquals(List.of("NOT_ENOUGH_REPLICAS", "null"), errors);
        assertEquals("tercet", c.clients().get(0).get("client_id"));
        c.wipe("3"); c.checkExpectingDown("3");
        assertFalse(c.checkReport().ok() || c.checkReportExpectingDown("2").ok());
        c.kill("1"); c.powercut("2");
        assertTrue(assertThrows(AssertionError.class, c::check).getMessage().contains("orders-0 could not be judged"));
        assertEquals(3, inForce(c));
        var odd = assertThrows(TercetException.class, () -> c.post("heal", Map.of("\\"\\u00e9\\t", 1)));
        assertTrue(odd.getMessage().contains("\\"\\u00e9\\t"), odd.getMessage());
    }

    @Test void secured() {
        try (var c = Cluster.start("--tls", "--sasl", "--user", "admin", "--user=shop:hunter2")) {
            assertTrue(c.clientConfig("shop").get("sasl.jaas.config").toString().contains("hunter2"));
            c.certificate("all", "rotated"); c.revoke("shop"); c.deny("shop", "Write", "orders"); c.quota("shop", 1);
            assertEquals(4, ((List<?>) c.get("faults").get("faults")).size());
        }
    }

    @Test void fails(Cluster c) {
        try (var stall = c.stall("3")) {
            c.run("load", "orders"); c.run("load", "orders", "--group=billing"); c.stop("1");
            var waited = assertThrows(TercetException.class, c.withWaitTimeout(Duration.ofMillis(50))::waitHealthy);
            assertTrue(waited.getMessage().contains("Not shown"), waited.getMessage());
            c.kill("leader:nowhere-" + (stall.broker() - 3));
        }
    }
}

class SharedTest {
    @RegisterExtension static final TercetExtension TERCET = TercetExtension.shared();
    static final Set<String> SEEN = new HashSet<>();

    @BeforeAll static void isSetEarly() { SEEN.add(System.getProperty("spring.kafka.bootstrap-servers")); }

    @RepeatedTest(2) void startsHealed(Cluster c) {
        assertEquals(Set.of(c.bootstrap()), SEEN);
        assertEquals(0, UserTest.inForce(c));
        c.stop("3");
    }
}

class AlsoSharedTest extends SharedTest {}
"""

# Each class has the same Spring configuration, so Spring would reuse one context for all.
SPRING_TESTS = """
package example;

import static org.junit.jupiter.api.Assertions.*;
import java.util.*;
import org.junit.jupiter.api.*;
import org.junit.jupiter.api.extension.*;
import org.springframework.beans.factory.annotation.*;
import org.springframework.context.annotation.*;
import org.springframework.core.env.Environment;
import org.springframework.test.context.junit.jupiter.SpringJUnitConfig;
import tercet.testkit.*;

@Configuration
class App {
    static final String KEY = "spring.kafka.bootstrap-servers";
    static final Set<String> STARTED = Collections.synchronizedSet(new HashSet<>());

    @Bean String servers(Environment environment) {
        assertTrue(STARTED.add(environment.getProperty(KEY)), "a context was not reused");
        return environment.getProperty(KEY);
    }

    static TercetExtension shared(int brokers) {
        return TercetExtension.shared("--controllers=1", "--brokers=" + brokers);
    }
}

@SpringJUnitConfig(App.class)
abstract class Base {
    final String whenConstructed = System.getProperty(App.KEY);
    @Autowired String servers;

    @BeforeAll static void before(Cluster c) { assertEquals(c.bootstrap(), System.getProperty(App.KEY)); }

    @RepeatedTest(2) void breaksTheClusterThatItUses(Cluster c) {
        assertEquals(List.of(), c.get("faults").get("faults"));
        c.stall("1");
        var seen = Arrays.asList(servers, whenConstructed, System.getProperty(App.KEY));
        assertEquals(Collections.nCopies(3, c.bootstrap()), seen);
    }
}

class OneBrokerTest extends Base {
    @RegisterExtension static final TercetExtension TERCET = App.shared(1);
}

class AlsoOneBrokerTest extends OneBrokerTest {}

class TwoBrokersTest extends Base {
    @RegisterExtension static final TercetExtension TERCET = App.shared(2);

    @Nested class Inner {
        @Autowired String inner;

        @Test void hasTheOuterCluster(Cluster c) { assertEquals(c.bootstrap(), inner); }
    }
}

@TestInstance(TestInstance.Lifecycle.PER_CLASS)
class PerClassTest extends Base {
    @RegisterExtension static final TercetExtension TERCET = App.shared(3);
}

@org.junit.jupiter.api.parallel.Isolated
class PlainTest {
    @Test void isToldOfNoCluster() { assertNull(System.getProperty(App.KEY)); }
}

@SpringJUnitConfig
class InstanceFieldMistake {
    @Configuration static class Empty {}

    @RegisterExtension final TercetExtension tercet = App.shared(1);

    @Test void isRefused() {}
}

class TwoClustersMistake {
    @RegisterExtension static final TercetExtension TERCET = App.shared(1);

    @Nested class Inner {
        @RegisterExtension static final TercetExtension OTHER = App.shared(2);

        @Test void isRefused() {}
    }
}
"""

RUST_TESTS = """
use std::time::Duration;
use tercet_testkit::{Cluster, Fault, Rule, Topic};

#[test]
fn secured() {
    let c = Cluster::start_with(&["--tls", "--sasl", "--user", "admin", "--user=shop:hunter2"]);
    assert_eq!(c.client_config(Some("shop"))["sasl.password"], "hunter2");
    let _all = [c.certificate("all", "rotated"), c.revoke("shop"), c.deny("shop", "Write", "t"), c.quota("shop", 1)];
    assert_eq!(c.get("faults").unwrap()["faults"].as_array().unwrap().len(), 4);
}

#[test]
fn every_fault() {
    let c = Cluster::start();
    c.create_topic(Topic::new("orders").assignment(&[&[1, 2, 3]]).config("retention.ms", -1));
    let in_force = || c.get("faults").unwrap()["faults"].as_array().unwrap().len();
    let scoped = |fault: Fault| {
        assert_eq!(in_force(), 1);
        drop(fault);
        assert_eq!(in_force(), 0);
    };
    let brief = Duration::from_millis(1);
    scoped(c.stall(3)); scoped(c.pause(3)); scoped(c.isolate(3)); scoped(c.disk_full(3)); scoped(c.disk_fail(3));
    scoped(c.stop(3)); scoped(c.cut(3, "clients")); scoped(c.slow(3, 1, brief)); scoped(c.disk_slow(3, brief));
    scoped(c.rule(Rule::on("Fetch").broker(3).delay(brief)));
    let outer = c.stall(3);
    drop(c.stall(3));
    scoped(outer);
    c.wait_healthy();
    scoped(c.rule(Rule::on("Fetch").percent(5).hold())); scoped(c.rule(Rule::on("Fetch").throttle(brief)));
    let refusal = Rule::on("Produce").topic("orders").partition(0).error("NOT_ENOUGH_REPLICAS");
    let refusal = c.rule(refusal.times(1).cluster_wide());
    c.run(&["load", "orders", "--count", "1"]); scoped(refusal);
    assert_eq!(Vec::from_iter(c.trace(&["Produce"]).iter().map(|it| it["error"].is_null())), [false, true]);
    assert_eq!(c.clients()[0]["client_id"], "tercet");
    c.wipe(3).detach(); c.check_expecting_down([3]);
    assert!(!c.check_report().ok && !c.check_report_expecting_down(["broker-2"]).ok);
    c.kill(1).detach(); c.powercut(2).detach();
    let said = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| c.check())).unwrap_err();
    assert!(said.downcast_ref::<String>().unwrap().contains("orders-0 could not be judged"));
    assert_eq!(in_force(), 3);
}

#[test]
fn fails() {
    let c = Cluster::start();
    let _stall = c.stall(3);
    c.run(&["load", "orders"]); c.run(&["load", "orders", "--group=billing"]); c.stop(1).detach();
    let waited = c.post("wait/healthy", tercet_testkit::json!({"timeout_ms": 50})).unwrap_err();
    assert!(waited.message.contains("Not shown"), "{waited}");
    c.kill("leader:nowhere-0").detach();
}
"""


@dataclass
class Project:
    """A copy of a fixture to build and run in, whose clusters have a temporary directory to themselves."""

    dir: Path
    env: dict[str, str]

    @classmethod
    def copy(cls, language, **env):
        dir = BUILT / language
        shutil.rmtree(dir, ignore_errors=True)
        shutil.copytree(SOURCE / language, dir, ignore=shutil.ignore_patterns("target"))
        (dir / "tmp").mkdir()
        return cls(dir, os.environ | {"TERCET_BIN": str(TERCET), "TMPDIR": str(dir / "tmp")} | env)

    def run(self, *command, cwd=".", fails=False, **env):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        done = subprocess.run(command, cwd=self.dir / cwd, env=self.env | env, text=True, timeout=600, **pipes)
        assert bool(done.returncode) == fails, done.stdout
        return done.stdout

    def clusters(self):
        return list((self.dir / "tmp").glob("tercet*"))

    def assert_only_the_failed_test_left_data(self, output):
        assert re.search(r"no topic.*nowhere|nowhere.*topic", output), output
        assert re.search(r"(?s)Tercet's recent events:.*stall broker-3.*Tercet's data is kept", output), output
        [kept] = {Path(it) for it in re.findall(r"Tercet's data is kept in (\S+)", output)}
        assert self.clusters() == [kept]
        assert (kept / "broker-1").is_dir()
        assert run(TERCET, "--dir", kept, "wait", "healthy", check=False).returncode, "it is still running"
        shutil.rmtree(kept)

    def assert_internal_events_are_folded(self, output):
        report = re.search(r"(?s)Tercet's recent events:(.*?)Tercet's data is kept", output)[1]
        assert "orders-0" in report and "of __consumer_offsets" in report, report
        assert not re.search(r"__consumer_offsets-\d", report), report

    def assert_says_how_to_install(self, *command, cwd="."):
        missing = self.dir / "missing"
        output = self.run(*command, cwd=cwd, fails=True, TERCET_BIN=str(missing))
        assert f"cannot find {missing}" in output and ADVICE in output, output


def running(pids):
    """How many of them are alive. An orphan that nobody has reaped is not."""
    states = run("ps", "-o", "stat=", "-p", ",".join(map(str, pids)), check=False).stdout.split()
    return sum(not state.startswith(b"Z") for state in states)


PYTEST = [sys.executable, "-m", "pytest", "-q", "--strict-markers", "--tb=short"]


@pytest.fixture(scope="module")
def python():
    project = Project.copy("python", PYTHONPATH=str(BUILT / "python/site"))
    project.run(sys.executable, "-m", "pip", "install", "--target", "site", ".")
    return project


def test_python_example_passes_with_the_binary_on_the_path(python):
    (python.dir / "bin").mkdir()
    (python.dir / "bin/tercet").symlink_to(TERCET)
    assert "1 passed" in python.run(*PYTEST, "example", TERCET_BIN="", PATH=str(python.dir / "bin"))
    assert not python.clusters()
    python.assert_says_how_to_install(*PYTEST, "example")


def test_python_is_typed_and_tidy(python):
    assert (python.dir / "site/tercet_testkit/py.typed").exists()
    python.run(sys.executable, "-m", "ruff", "format", "--diff", "src", "example")
    python.run(sys.executable, "-m", "ruff", "check", "src", "example")
    python.run(sys.executable, "-m", "mypy", "--cache-dir", BUILT / "mypy", PYTHONPATH="")


def test_python_scopes_faults_and_explains_a_failure(python):
    (python.dir / "test_user.py").write_text(PYTHON_TESTS)
    output = python.run(*PYTEST, "test_user.py", fails=True)
    assert "1 failed, 6 passed, 1 xfailed" in output, output
    python.assert_only_the_failed_test_left_data(output)
    python.assert_internal_events_are_folded(output)


@pytest.mark.parametrize("older", [[], ["pytest==7.2.2", "pluggy==1.0.0"]], ids=["current", "7.2"])
def test_python_marks_add_up_and_an_older_pytest_works(python, older):
    path = python.env["PYTHONPATH"]
    if older:
        python.run(sys.executable, "-m", "pip", "install", "--target", "older", *older)
        path += f":{python.dir / 'older'}"
        assert "pytest 7.2.2" in python.run(*PYTEST[:3], "--version", PYTHONPATH=path)
    (python.dir / "test_marks.py").write_text(PYTHON_MARKS)
    # Only this plugin, since the others here need not work with that pytest.
    alone = {"PYTHONPATH": path, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    output = python.run(*PYTEST, "-p", "tercet_testkit.plugin", "test_marks.py", fails=True, **alone)
    assert "1 failed, 3 passed" in output, output
    python.assert_only_the_failed_test_left_data(output)


def test_python_killed_outright_leaves_nothing_behind(python):
    script = "import tercet_testkit as kit; it = kit.Cluster(); it.pause(3); print(it.run('status', '--json')); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-uc", script], env=python.env, **pipes) as test:
        status = json.loads(test.stdout.readline())
        pids = [it["pid"] for it in [status, *status["brokers"], *status["controllers"]]]
        assert python.clusters() and running(pids) == 7
        test.kill()
    until(lambda: not python.clusters() and not running(pids), "the cluster to go")


@pytest.mark.slow
def test_the_recipes_work_as_written(python):
    blocks = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs/testing.md").read_text())
    (python.dir / "test_recipes.py").write_text("\n\n".join(blocks))
    assert "9 passed" in python.run(*PYTEST, "test_recipes.py")


@pytest.mark.skipif(not shutil.which("go"), reason="it needs Go")
@pytest.mark.slow
def test_go():
    go = Project.copy("go")
    assert go.run("gofmt", "-d", ".") == ""
    go.run("go", "vet")
    go.run("go", "vet", cwd="example")
    go.run("go", "test", cwd="example")

    (go.dir / "user").mkdir()
    (go.dir / "user/user_test.go").write_text(GO_TESTS)
    go.run("go", "mod", "init", "example", cwd="user")
    go.run("go", "mod", "edit", "-replace", f"tercet/tercettest={go.dir}", cwd="user")
    go.run("go", "get", "tercet/tercettest", cwd="user")
    output = go.run("go", "test", "-v", cwd="user", fails=True)
    assert "--- PASS: TestEveryFault" in output and "--- PASS: TestSecured" in output, output
    assert re.search(r"user_test.go:\d+: .*nowhere", output), output
    go.assert_only_the_failed_test_left_data(output)
    go.assert_internal_events_are_folded(output)
    go.assert_says_how_to_install("go", "test", cwd="user")


MAVEN = ["mvn", "-B", "-ntp", f"-Dmaven.repo.local={BUILT / 'maven'}", "-Dmaven.compiler.failOnWarning"]

PARALLEL = ["enabled=true", "mode.default=concurrent", "config.strategy=fixed", "config.fixed.parallelism=4"]


@pytest.fixture(scope="module")
def java():
    project = Project.copy("java", JAVA_TOOL_OPTIONS="-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
    project.run(*MAVEN, "install")
    return project


@pytest.mark.slow
def test_java(java):
    (java.dir / "example/src/test/java/example/UserTest.java").write_text(JAVA_TESTS)
    output = java.run(*MAVEN, "test", cwd="example", fails=True)
    assert "Tests run: 8, Failures: 0, Errors: 1, Skipped: 0" in output and "UserTest.fails" in output, output
    java.assert_only_the_failed_test_left_data(output)
    java.assert_internal_events_are_folded(output)

    main = "class Main { public static void main(String[] args) { tercet.testkit.Cluster.start(); } }"
    (java.dir / "Main.java").write_text(main)
    java.assert_says_how_to_install("java", "-cp", "target/classes", "Main.java")


@pytest.mark.slow
def test_java_points_each_spring_context_at_the_cluster_of_its_test(java):
    sources = java.dir / "spring/src/test/java/example"
    sources.mkdir(parents=True)
    (sources / "SpringTests.java").write_text(SPRING_TESTS)
    spring = "".join(
        re.findall(r"(?s)<dependency>\s*<groupId>org.spring.*?</dependency>", (java.dir / "pom.xml").read_text())
    )
    pom = (java.dir / "example/pom.xml").read_text().replace("</dependencies>", f"{spring}</dependencies>")
    (java.dir / "spring/pom.xml").write_text(pom)

    parallel = [f"-Djunit.jupiter.execution.parallel.{it}" for it in PARALLEL]
    for flags in ["-Dsurefire.runOrder=alphabetical"], parallel:
        output = java.run(*MAVEN, "test", *flags, cwd="spring")
        assert "Tests run: 10, Failures: 0, Errors: 0, Skipped: 0" in output, output
    assert not java.clusters()

    output = java.run(*MAVEN, "test", "-Dtest=*Mistake", cwd="spring", fails=True)
    assert "in a static field" in output and "has two shared clusters" in output, output


@pytest.mark.slow
def test_rust():
    rust = Project.copy("rust", CARGO_TARGET_DIR=str(BUILT / "cargo"))
    rust.run("cargo", "fmt", "--check")
    rust.run("cargo", "clippy", "--locked", "--all-targets", "--", "-D", "warnings")
    assert "1 passed" in rust.run("cargo", "test", "--locked", "--test", "example")

    (rust.dir / "user/src").mkdir(parents=True)
    (rust.dir / "user/src/lib.rs").write_text(f"#![cfg(test)]{RUST_TESTS}")
    (rust.dir / "user/Cargo.toml").write_text('[package]\nname = "user"\nedition = "2024"\n[workspace]\n')
    # With the same versions, the dependencies are not built twice.
    shutil.copy(rust.dir / "Cargo.lock", rust.dir / "user")
    rust.run("cargo", "add", "--offline", "--dev", "--path", rust.dir, cwd="user")
    output = rust.run("cargo", "test", "--offline", "--lib", cwd="user", fails=True)
    assert "test secured ... ok" in output, output
    assert "test every_fault ... ok" in output and "panicked at src/lib.rs" in output, output
    rust.assert_only_the_failed_test_left_data(output)
    rust.assert_internal_events_are_folded(output)
    rust.assert_says_how_to_install("cargo", "test", "--offline", "--lib", cwd="user")
