"""Each way to install, used by someone who is not root, in an empty directory whose path has a space."""

import json
import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import pytest

from harness.common import ROOT
from harness.playground import Play

pytestmark = pytest.mark.slow
NOBODY = 65534


def build(*command):
    subprocess.run(command, check=True, cwd="/", env=os.environ | {"CARGO_TARGET_DIR": str(ROOT / "target")})


@pytest.fixture(scope="module")
def place():
    with tempfile.TemporaryDirectory(prefix="tercet installs ") as path:
        os.chmod(path, 0o755)
        yield Path(path)


@pytest.fixture(scope="module")
def dist(place):
    build(ROOT / "deploy/package", place / "dist")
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
    build(place / "venv/bin/python", "-m", "pip", "install", "-q", "pytest", next(dist.glob("*.whl")))
    return place / "venv/bin/tercet"


@pytest.fixture(scope="module")
def cargo(place):
    """It installs what is committed."""
    build("cargo", "install", "--quiet", "--locked", "--git", ROOT.as_uri(), "--root", place / "cargo", "tercet")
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
    for scenario in json.loads(use("scenarios", "--json"))["scenarios"]:
        use("run", scenario["name"])
    with Play(program=tercet) as play:
        assert b"tercet/main.js" in play.get("")
    assert list(home.iterdir()) == []


def test_the_wheel_is_all_that_a_python_project_needs(wheel, tmp_path):
    (tmp_path / "test_it.py").write_text(
        "def test_it(tercet):\n    tercet.create_topic('orders')\n    tercet.check()\n"
    )
    subprocess.run([wheel.with_name("python"), "-m", "pytest", "-q"], check=True, cwd=tmp_path, env={})
