"""Each way to install, used by someone who is not root, in an empty directory whose path has a space."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import pytest

from harness.common import INTEROP, ROOT, TERCET, TOOLS, run, until
from harness.playground import Play

pytestmark = pytest.mark.slow
NOBODY = 65534
UNWANTED = ["cargo", "rustc", "tercet"]
KIT = ROOT / "deploy/testkit"


def build(*command):
    env = os.environ | {"CARGO_TARGET_DIR": str(ROOT / "target")}
    return subprocess.check_output(command, cwd="/", env=env, text=True).strip()


def without_rust(*command, cwd):
    """With no other Tercet to find, either."""
    path = [it for it in os.environ["PATH"].split(":") if not any(shutil.which(name, path=it) for name in UNWANTED)]
    env = {name: value for name, value in os.environ.items() if name != "TERCET_BIN"} | {"PATH": ":".join(path)}
    done = subprocess.run(command, cwd=cwd, env=env, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    assert done.returncode == 0, done.stdout
    return done.stdout


@pytest.fixture(scope="module")
def place():
    with tempfile.TemporaryDirectory(prefix="tercet installs ") as path:
        os.chmod(path, 0o755)
        yield Path(path)


@pytest.fixture(scope="module")
def dist(place):
    build(ROOT / "deploy/package", place / "dist")
    build(ROOT / "deploy/bundle", place / "dist")
    return place / "dist"


@pytest.fixture(scope="module")
def archive(dist):
    with tarfile.open(next(dist.glob("*.tar.gz"))) as packed:
        packed.extractall(dist)
    assert next(dist.glob("*/LICENSE")) and next(dist.glob("*/completions/tercet.zsh"))
    return next(dist.glob("*/tercet"))


@pytest.fixture(scope="module")
def wheel(place, dist):
    build(sys.executable, "-m", "venv", place / "venv")
    build(
        place / "venv/bin/python", "-m", "pip", "install", "-q", "pytest", "confluent-kafka", next(dist.glob("*.whl"))
    )
    return place / "venv/bin/tercet"


@pytest.fixture(scope="module")
def cargo(place):
    """It installs what is committed. The other ways have shown the release build."""
    build("cargo", "install", "-q", "--debug", "--locked", "--git", ROOT.as_uri(), "--root", place / "cargo", "tercet")
    return place / "cargo/bin/tercet"


@pytest.mark.parametrize("way", ["archive", "wheel", "cargo"])
def test_it_needs_no_other_file(way, request, place):
    tercet, home = request.getfixturevalue(way), place / f"empty for {way}"
    home.mkdir()
    home.chmod(0o777)
    user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}

    def use(*words):
        return subprocess.check_output([tercet, *words], cwd=home, env={"TMPDIR": str(home)}, text=True, **user)

    assert use("--version").startswith("tercet 0.")
    assert "out of ISR" in use("demo")
    for scenario in json.loads(use("scenarios", "--json"))["scenarios"][: None if way == "archive" else 1]:
        use("run", scenario["name"])
    with Play(program=tercet) as play:
        assert b"tercet/main.js" in play.get("")
    assert list(home.iterdir()) == []


def test_the_binary_needs_no_library(archive):
    headers = build("readelf", "--program-headers", "--dynamic", archive)
    assert "LOAD" in headers and "INTERP" not in headers and "NEEDED" not in headers


def test_the_wheel_is_all_that_a_python_project_needs_and_replaces_the_fixture_alone(wheel, dist, tmp_path):
    python, packed = wheel.with_name("python"), next(dist.glob("*musllinux*.whl"))
    for package in KIT / "python", packed:
        build(python, "-m", "pip", "install", "-q", package)
    assert [it for it in build(python, "-m", "pip", "list", "--format=freeze").split() if "tercet" in it] == [
        "tercet==0.1.0"
    ]
    shutil.copy(KIT / "python/example/test_orders.py", tmp_path)
    assert "1 passed" in without_rust(python, "-m", "pytest", "-q", cwd=tmp_path)


def test_the_npm_package_is_all_that_a_node_project_needs(dist, tmp_path):
    shutil.copytree(KIT / "node/example", tmp_path, dirs_exist_ok=True)
    shutil.copy(INTEROP / "fixtures/node/package.json", tmp_path)
    without_rust("npm", "install", "--no-audit", "--no-fund", "--save-dev", next(dist.glob("*.tgz")), cwd=tmp_path)
    assert "1 passed" in without_rust("npx", "vitest", "run", "--no-color", "orders.test.ts", cwd=tmp_path)
    assert "2 passed" in without_rust("npx", "jest", "shared.test.cjs", cwd=tmp_path)
    assert "out of ISR" in without_rust("npx", "--no", "tercet", "demo", cwd=tmp_path)


def test_the_jar_is_all_that_a_java_project_needs(dist, tmp_path):
    shutil.copytree(KIT / "java/example", tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("target"))
    maven = ["mvn", "-B", "-ntp", f"-Dmaven.repo.local={TOOLS / 'testkit/maven'}"]
    # The plugin that Maven 3.8 would choose does not read the jar's own POM.
    goal = "org.apache.maven.plugins:maven-install-plugin:3.1.4:install-file"
    without_rust(*maven, goal, f"-Dfile={next(dist.glob('*.jar'))}", cwd=tmp_path)
    assert "Tests run: 1, Failures: 0, Errors: 0" in without_rust(*maven, "test", cwd=tmp_path)


def test_the_action_installs_a_release_unless_it_was_changed(dist, tmp_path):
    release, path = tmp_path / "download/v0.1.0", tmp_path / "path"
    release.mkdir(parents=True)
    packed = Path(shutil.copy(next(dist.glob("*.tar.gz")), release))
    (release / "SHA256SUMS").write_bytes(subprocess.check_output(["sha256sum", packed.name], cwd=release))
    given = {"RELEASES": tmp_path.as_uri(), "RUNNER_TEMP": tmp_path, "GITHUB_PATH": path, "ACTION_REF": "v0.1.0"}

    def install(version):
        return subprocess.run(ROOT / "deploy/action/install", env=os.environ | given | {"VERSION": version}).returncode

    assert install("") == 0 and install("0.0.9") != 0
    packed.write_bytes(packed.read_bytes() + b"\0")
    assert install("0.1.0") != 0
    assert build(Path(path.read_text().strip()) / "tercet", "--version") == "tercet 0.1.0"


def test_one_setting_moves_the_go_module(tmp_path):
    build("git", "clone", "-q", ROOT, tmp_path)
    for address, module in [
        ("https://git.example.org/team/kafka", "git.example.org/team/kafka.git"),
        ("https://github.com/example/tercet.git", "github.com/example/tercet"),
    ]:
        build(tmp_path / "deploy/set-repository", address)
        assert (
            build("go", "list", "-C", tmp_path / "deploy/testkit/go", "./...")
            == f"{module}/deploy/testkit/go/tercettest"
        )
        build("go", "vet", "-C", tmp_path / "deploy/testkit/go/example")


def test_arm_linux_gives_the_same_trace_and_serves_a_client(tmp_path):
    arm = ["qemu-aarch64", build(ROOT / "deploy/build-binary", "aarch64", "dev")]
    hashes = {json.loads(build(*it, "sim", "--json", "--duration=5s"))["trace_hash"] for it in [arm, [TERCET]]}
    assert len(hashes) == 1

    # A supervisor could not start its children under qemu, so each node is started here.
    with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as other:
        voter, port = one.getsockname()[1], other.getsockname()[1]
    flags = ["--dir", tmp_path, "--id=1", "--brokers=1", "--timing=kafka", f"--controllers=1@127.0.0.1:{voter}"]
    with contextlib.ExitStack() as nodes:
        for node in ["controller"], ["broker", f"--port={port}"]:
            nodes.callback(nodes.enter_context(subprocess.Popen([*arm, *node, *flags])).kill)
        kcat = ["kcat", "-b", f"127.0.0.1:{port}", "-t", "orders", "-q"]
        until(lambda: run(*kcat, "-L", check=False).returncode == 0, "the broker", every=0.5)
        run(*kcat, "-P", "-z", "zstd", stdin=b"tea\n" * 100)
        assert run(*kcat, "-C", "-e").stdout == b"tea\n" * 100


def test_it_type_checks_for_macos(dist):
    build("rustup", "target", "add", "aarch64-apple-darwin")
    tools = f"PATH={ROOT / 'target/packaging/bin'}:{os.environ['PATH']}"
    flags = ["--locked", "--quiet", "--target=aarch64-apple-darwin", f"--manifest-path={ROOT / 'Cargo.toml'}"]
    assert build("env", tools, "cargo-zigbuild", "check", *flags) == ""
