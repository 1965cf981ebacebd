"""The commands of the README and the manual, as they are typed there but for the ports."""

import os
import re
import subprocess

import pytest

from harness.common import ROOT, TERCET, run

# Other tests build and install, and open the page. A simulation that finds a loss exits with 1.
SHELL = """
set -eo pipefail
exec 2>&1
cargo() { if [[ $1 == run ]]; then tercet "${@:3}"; fi; }
tercet() {
    case $1 in
    up) command tercet "$@" --port 0 ;;
    sim) command tercet "$@" --duration 1m || [[ $? == 1 ]] ;;
    play) command tercet play --help >/dev/null ;;
    *) command tercet "$@" ;;
    esac
}
bootstrap() { tercet status --json | grep -o '"bootstrap":"[^"]*' | cut -d'"' -f4; }
"""
NEXT = "=== next ==="


def steps(page):
    """Each command, with the lines that it is shown to print."""
    for kind, block in re.findall(r"(?ms)^```(sh|console)\n(.*?)^```", (ROOT / page).read_text()):
        for step in [block] if kind == "sh" else re.split(r"(?m)^\$ ", block)[1:]:
            command, _, shown = step.replace("\\\n", "").partition("\n") if kind == "console" else (step, "", "")
            yield command.replace("localhost:9092", '"$(bootstrap)"'), shown.splitlines()


@pytest.mark.parametrize(
    "page",
    [
        pytest.param("README.md", marks=pytest.mark.slow),
        "docs/tutorial.md",
        "docs/transactions.md",
        "docs/clients.md",
        "docs/security.md",
    ],
)
def test_the_commands_run_and_print_what_is_shown(page, tmp_path):
    commands, shown = zip(*steps(page), strict=True)
    script = SHELL + "".join(f"{command}\necho '{NEXT}'\n" for command in commands)
    env = os.environ | {"PATH": f"{TERCET.parent}:{os.environ['PATH']}"}
    try:
        done = subprocess.run(["bash", "-c", script], cwd=tmp_path, env=env, input="", capture_output=True, text=True)
    finally:
        run(TERCET, "--dir", tmp_path / ".tercet", "down", check=False)
    assert done.returncode == 0, done.stdout
    for command, lines, printed in zip(commands, shown, done.stdout.split(NEXT), strict=False):
        pieces = [re.escape(" ".join(piece.split())) for line in lines for piece in line.split("…")]
        assert re.search(".*".join(pieces), " ".join(printed.split())), f"$ {command}\n{printed}"
    assert list(tmp_path.iterdir()) == []


def test_every_link_leads_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
                slugs = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
                assert anchor in slugs, f"{page.name}: {path}#{anchor}"


def test_bash_completes_commands_and_flags():
    script = """eval "$("$0" completions bash)"; COMP_WORDS=(tercet "$@"); COMP_CWORD=$#
                _tercet tercet "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}" """
    assert run("bash", "-c", script, TERCET, "powe").stdout == b"powercut\n"
    assert run("bash", "-c", script, TERCET, "up", "--ephem").stdout == b"--ephemeral\n"
