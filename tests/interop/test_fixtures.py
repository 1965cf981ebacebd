"""The fixtures in deploy/testkit, installed and used as docs/testing.md says."""

import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from urllib.request import urlopen

import pytest

from harness.common import INTEROP, ROOT, TERCET, TOOLS, run, until

SOURCE, BUILT = ROOT / "deploy/testkit", TOOLS / "testkit"
# A user's tests, in each language. Those named `calls` must all make the calls that calls.jsonl lists.
USERS = INTEROP / "fixtures"
CALLS = [json.loads(line) for line in (USERS / "calls.jsonl").read_text().splitlines()]
GO_MODULE = (SOURCE / "go/go.mod").read_text().split()[1]
ADVICE = "install Tercet as its docs/deployment.md says, or set TERCET_BIN"


@dataclass
class Project:
    """A copy of a fixture to build and run in, whose clusters have a temporary directory to themselves."""

    dir: Path
    env: dict[str, str]

    @classmethod
    def copy(cls, language, **env):
        dir = BUILT / language
        shutil.rmtree(dir, ignore_errors=True)
        shutil.copytree(SOURCE / language, dir, ignore=shutil.ignore_patterns("target", "node_modules", "dist"))
        (dir / "tmp").mkdir()
        return cls(dir, os.environ | {"TERCET_BIN": str(TERCET), "TMPDIR": str(dir / "tmp")} | env)

    def run(self, *command, cwd=".", fails=False, **env):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        done = subprocess.run(command, cwd=self.dir / cwd, env=self.env | env, text=True, timeout=600, **pipes)
        assert bool(done.returncode) == fails, done.stdout
        return done.stdout

    def add_users_tests(self, language, into, *names):
        """Copies them, or those that are named, with the files that they start clusters from."""
        (self.dir / into).mkdir(parents=True, exist_ok=True)
        for name in names or os.listdir(USERS / language):
            copy = shutil.copytree if (USERS / language / name).is_dir() else shutil.copy
            copy(USERS / language / name, self.dir / into / name)
        for name in "zones.toml", "orders.jsonl":
            shutil.copy(USERS / name, self.dir / Path(into).parts[0])

    def assert_makes_the_calls(self, *command, cwd):
        made = self.dir / "calls.jsonl"
        self.run(*command, cwd=cwd, TERCET_BIN=str(USERS / "recorder.py"), CALLS=str(made))
        calls = [given(json.loads(line)) for line in made.read_text().splitlines()]
        assert [it for it in calls if it[0] != "POST shutdown"] == CALLS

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


def given(value):
    """Without what means the same as leaving it out."""
    if isinstance(value, dict):
        return {name: given(it) for name, it in value.items() if not (it is None or it is False or it == [])}
    return [given(it) for it in value] if isinstance(value, list) else value


def test_the_table_has_every_option_of_every_call(shared_tercet):
    with urlopen(f"{shared_tercet.control}/openapi.json") as answer:
        api = json.load(answer)
    offered = set()
    for path, methods in api["paths"].items():
        for method, call in methods.items():
            body = call.get("requestBody", {}).get("content", {}).get("application/json", {}).get("schema", {})
            while "$ref" in body:
                body = api["components"]["schemas"][body["$ref"].rpartition("/")[2]]
            names = ["", *body.get("properties", ()), *(it["name"] for it in call.get("parameters", ()))]
            offered |= {f"{method.upper()} {path.removeprefix('/v1/')} {name}".strip() for name in names}
    listed = {f"{call} {name}".strip() for call, names in CALLS for name in ["", *names]}
    assert listed <= offered
    # These only look, or are for people. A fixture reaches them by `get` and `post`.
    others = r"GET (/metrics|events|faults|least-acls|nodes|replicas|snapshots|status|trace (after|all|tail))"
    assert [it for it in offered - listed if not re.match(f"{others}|POST (shutdown|why|check forget)", it)] == []


def running(pids):
    """How many of them are alive. An orphan that nobody has reaped is not."""
    states = run("ps", "-o", "stat=", "-p", ",".join(map(str, pids)), check=False).stdout.split()
    return sum(not state.startswith(b"Z") for state in states)


PYTEST = [sys.executable, "-m", "pytest", "-q", "--strict-markers", "--tb=short"]


@pytest.fixture(scope="module")
def python():
    project = Project.copy("python", PYTHONPATH=str(BUILT / "python/site"))
    project.run(sys.executable, "-m", "pip", "install", "--target", "site", ".")
    project.add_users_tests("python", "user")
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


@pytest.mark.slow
def test_python_scopes_faults_and_explains_a_failure(python):
    output = python.run(*PYTEST, "user/faults.py", fails=True)
    assert "1 failed, 6 passed, 1 xfailed" in output, output
    python.assert_only_the_failed_test_left_data(output)
    python.assert_internal_events_are_folded(output)


def test_python_makes_the_calls(python):
    python.assert_makes_the_calls(*PYTEST, "calls.py", cwd="user")


@pytest.mark.slow
def test_python_loses_a_zone(python):
    assert "2 passed" in python.run(*PYTEST, "zones.py", cwd="user")
    assert not python.clusters()


@pytest.mark.slow
@pytest.mark.parametrize("older", [[], ["pytest==7.2.2", "pluggy==1.0.0"]], ids=["current", "7.2"])
def test_python_marks_add_up_and_an_older_pytest_works(python, older):
    path = python.env["PYTHONPATH"]
    if older:
        python.run(sys.executable, "-m", "pip", "install", "--target", "older", *older)
        path += f":{python.dir / 'older'}"
        assert "pytest 7.2.2" in python.run(*PYTEST[:3], "--version", PYTHONPATH=path)
    # Only this plugin, since the others here need not work with that pytest.
    alone = {"PYTHONPATH": path, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    output = python.run(*PYTEST, "-p", "tercet_testkit.plugin", "user/marks.py", fails=True, **alone)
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


@pytest.fixture(scope="module")
def go():
    """The user's project gets the module as `go get` would from the repository's address, but from a copy here."""
    project, repository = Project.copy("go"), BUILT / "repository"
    shutil.rmtree(repository, ignore_errors=True)
    shutil.copytree(SOURCE / "go", repository / "deploy/testkit/go")
    for command in ["init"], ["add", "."], ["-c", "user.name=test", "-c", "user.email=test@invalid", "commit", "-m."]:
        project.run("git", *command, cwd=repository)
    address = GO_MODULE.removesuffix("/deploy/testkit/go")
    redirect = {"KEY_0": f"url.{repository.as_uri()}.insteadOf", "VALUE_0": f"https://{address.removesuffix('.git')}"}
    project.env |= {f"GIT_CONFIG_{name}": value for name, value in {**redirect, "COUNT": "1"}.items()}
    project.env |= {
        "GOPRIVATE": address,
        "GIT_ALLOW_PROTOCOL": "https:file",
        "GOMODCACHE": str(project.dir / "modules"),
    }
    project.env["GOFLAGS"] = "-modcacherw"
    project.add_users_tests("go", "user")
    project.run("go", "mod", "init", "example", cwd="user")
    project.run("go", "get", f"{GO_MODULE}/tercettest", "github.com/twmb/franz-go/pkg/kgo@v1.22.4", cwd="user")
    assert "replace" not in (project.dir / "user/go.mod").read_text()
    return project


@pytest.mark.slow
def test_go(go):
    assert go.run("gofmt", "-d", "tercettest", "example", "user") == ""
    for module in "tercettest", "example", "user":
        go.run("go", "vet", cwd=module)
    go.run("go", "test", cwd="example")
    go.assert_makes_the_calls("go", "test", "-run", "Calls", cwd="user")
    go.run("go", "test", "-run", "Zone", cwd="user")
    until(lambda: not go.clusters(), "the shared cluster to go")

    output = go.run("go", "test", "-v", "-skip", "Calls|Zone", cwd="user", fails=True)
    assert "--- PASS: TestEveryFault" in output and "--- PASS: TestSecured" in output, output
    assert re.search(r"faults_test.go:\d+: .*nowhere", output), output
    go.assert_only_the_failed_test_left_data(output)
    go.assert_internal_events_are_folded(output)
    go.assert_says_how_to_install("go", "test", cwd="user")


@pytest.mark.slow
def test_node():
    node = Project.copy("node", NO_COLOR="1", npm_config_audit="false", npm_config_fund="false")
    node.add_users_tests("node", "user")
    node.run("npm", "ci")
    node.run("npm", "run", "lint")
    node.run("npm", "pack")
    node.run("npm", "install", "--save-dev", next(node.dir.glob("*.tgz")), cwd="user")
    shutil.copytree(node.dir / "example", node.dir / "user", dirs_exist_ok=True)
    typed = ["--strict", "--skipLibCheck", "--target", "es2022", "--module", "preserve"]
    node.run("npx", "tsc", "--noEmit", *typed, *node.dir.glob("user/*.ts"))

    vitest = ["npx", "vitest", "run", "--testTimeout=120000", "--no-file-parallelism"]
    node.assert_makes_the_calls(*vitest, "calls.test.ts", cwd="user")
    assert "3 passed" in node.run(*vitest, "orders.test.ts", "zones.test.ts", cwd="user")
    assert "2 passed" in node.run("npx", "jest", "shared.test.cjs", cwd="user")
    output = node.run(*vitest, "faults.test.ts", cwd="user", fails=True)
    assert "1 failed | 3 passed | 1 skipped" in output, output
    node.assert_only_the_failed_test_left_data(output)
    node.assert_internal_events_are_folded(output)
    node.assert_says_how_to_install(*vitest, "orders.test.ts", cwd="user")


MAVEN = ["mvn", "-B", "-ntp", f"-Dmaven.repo.local={BUILT / 'maven'}", "-Dmaven.compiler.failOnWarning"]

PARALLEL = ["enabled=true", "mode.default=concurrent", "config.strategy=fixed", "config.fixed.parallelism=4"]


@pytest.fixture(scope="module")
def java():
    project = Project.copy("java", JAVA_TOOL_OPTIONS="-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
    project.run(*MAVEN, "install")
    return project


@pytest.mark.slow
def test_java(java):
    java.add_users_tests("java", "example/src/test/java/example", "UserTest.java", "CallsTest.java", "ZonesTest.java")
    java.assert_makes_the_calls(*MAVEN, "test", "-Dtest=CallsTest", cwd="example")
    output = java.run(*MAVEN, "test", "-Dtest=*Test,!CallsTest", cwd="example", fails=True)
    assert "Tests run: 11, Failures: 0, Errors: 1, Skipped: 0" in output and "UserTest.fails" in output, output
    java.assert_only_the_failed_test_left_data(output)
    java.assert_internal_events_are_folded(output)

    main = "class Main { public static void main(String[] args) { tercet.testkit.Cluster.start(); } }"
    (java.dir / "Main.java").write_text(main)
    java.assert_says_how_to_install("java", "-cp", "target/classes", "Main.java")


@pytest.mark.slow
def test_java_points_each_spring_context_at_the_cluster_of_its_test(java):
    java.add_users_tests("java", "spring/src/test/java/example", "SpringTests.java")
    spring = "".join(
        re.findall(
            r"(?s)<dependency>\s*<groupId>org.springframework<.*?</dependency>", (java.dir / "pom.xml").read_text()
        )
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
def test_java_replaces_embedded_kafka_in_a_spring_boot_test_by_one_line(java):
    shutil.copytree(ROOT / "deploy/examples/spring", java.dir / "boot", ignore=shutil.ignore_patterns("target"))
    java.add_users_tests("java", "boot/src/test/java/example", "BillingTest.java")
    needed = [
        "<groupId>org.springframework.boot</groupId><artifactId>spring-boot-starter-kafka-test</artifactId>",
        "<groupId>tercet</groupId><artifactId>tercet-testkit</artifactId><version>0.1.0</version>",
    ]
    pom, test = java.dir / "boot/pom.xml", java.dir / "boot/src/test/java/example/BillingTest.java"
    added = "".join(f"<dependency>{it}<scope>test</scope></dependency>" for it in needed)
    pom.write_text(pom.read_text().replace("</dependencies>", f"{added}</dependencies>"))
    passed = "Tests run: 2, Failures: 0, Errors: 0, Skipped: 0"
    assert passed in java.run(*MAVEN, "test", cwd="boot")

    test.write_text(
        test.read_text().replace("org.springframework.kafka.test.context.Embedded", "tercet.testkit.Embedded")
    )
    assert passed in java.run(*MAVEN, "test", cwd="boot")
    assert not java.clusters()
    java.assert_says_how_to_install(*MAVEN, "test", cwd="boot")


@pytest.mark.slow
def test_rust():
    rust = Project.copy("rust", CARGO_TARGET_DIR=str(BUILT / "cargo"))
    rust.add_users_tests("rust", "user")
    # With the same versions, the dependencies are not built twice.
    shutil.copy(rust.dir / "Cargo.lock", rust.dir / "user")
    rust.run("cargo", "add", "--dev", "--path", rust.dir, cwd="user")
    for crate in ".", "user":
        rust.run("cargo", "fmt", "--check", cwd=crate)
        rust.run("cargo", "clippy", "--all-targets", *["--locked"] * (crate == "."), "--", "-D", "warnings", cwd=crate)
    assert "1 passed" in rust.run("cargo", "test", "--locked", "--test", "example")
    rust.assert_makes_the_calls("cargo", "test", "--test", "calls", cwd="user")
    assert "1 passed" in rust.run("cargo", "test", "--test", "zones", cwd="user")
    until(lambda: not rust.clusters(), "the shared cluster to go")

    output = rust.run("cargo", "test", "--test", "faults", cwd="user", fails=True)
    assert "test secured ... ok" in output, output
    assert "test every_fault ... ok" in output and "panicked at tests/faults.rs" in output, output
    rust.assert_only_the_failed_test_left_data(output)
    rust.assert_internal_events_are_folded(output)
    rust.assert_says_how_to_install("cargo", "test", "--test", "faults", cwd="user")
