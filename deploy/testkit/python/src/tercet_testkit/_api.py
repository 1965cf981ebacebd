"""The supervisor's process, and its control API."""

import contextlib
import http.client
import json
import os
import shutil
import subprocess
import sysconfig
import tempfile
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import urlencode, urlsplit

Json = dict[str, Any]

# How long an answer may take, on top of the wait that was asked for.
PATIENCE_S = 120


Target = str | int
"""`3`, `broker-3`, `controller-2`, `controller`, `leader:orders-0`, `follower:orders-0`, `followers:orders-0`,
`rack:NAME`, `coordinator:GROUP` or `transaction-coordinator:ID`; or a list of them, as in `"1,2"`."""


def ms(seconds: float | None) -> int | None:
    return None if seconds is None else round(seconds * 1000)


class TercetError(Exception):
    """A failure, in the cluster's own words.

    `kind` is the control API's, such as `unknown_target` or `timed_out`, or else `not_installed` or `unreachable`.
    """

    def __init__(self, message: str, kind: str = "failed", choices: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.kind = kind
        self.choices = list(choices)


def find_binary() -> str:
    name = os.environ.get("TERCET_BIN") or "tercet"
    # The wheel puts the binary beside this Python, which need not be on PATH.
    if found := shutil.which(name, path=sysconfig.get_path("scripts")) or shutil.which(name):
        return os.path.abspath(found)
    advice = "install Tercet as its docs/deployment.md says, or set TERCET_BIN to the binary"
    raise TercetError(f"cannot find {name}: {advice}", "not_installed")


def refusal(error: Json) -> TercetError:
    lines = [error["message"], *error.get("last_state", []), *(it["text"] for it in error.get("recent_events", []))]
    if folded := error.get("folded"):
        lines.append(folded)
    return TercetError("\n  ".join(lines), error["kind"], error.get("choices", []))


def split_users(args: Sequence[str]) -> tuple[list[str], list[str]]:
    """Takes out each `--user`, since anyone on the machine can read a command line."""
    flags, users, rest = [], [], iter(args)
    for word in rest:
        if word == "--user" or word.startswith("--user="):
            users.append(word.partition("=")[2] or next(rest, ""))
        else:
            flags.append(word)
    return flags, users


class Supervisor:
    def __init__(self, args: Sequence[str]) -> None:
        self.binary = find_binary()
        flags, users = split_users(args)
        command = [self.binary, "up", "--ephemeral", "--json", *flags]
        env = os.environ | ({"TERCET_USERS": "\n".join(users)} if users else {})
        # A file, because a pipe that nobody reads would fill.
        with tempfile.TemporaryFile() as errors:
            self.process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors, env=env
            )
            try:
                assert self.process.stdout
                line = self.process.stdout.readline()
            except BaseException:
                self._reap()
                raise
            self.ready: Json = json.loads(line) if line.startswith(b'{"') else {}
            if "control" not in self.ready:
                self._reap()
                errors.seek(0)
                raise TercetError(f"tercet did not start: {(errors.read() + line).decode(errors='replace').strip()}")

    def request(self, method: str, route: str, parameters: Mapping[str, Any]) -> Json:
        given = {name: value for name, value in parameters.items() if value is not None}
        query = {name: str(it).lower() if isinstance(it, bool) else it for name, it in given.items()}
        path, body = (f"{route}?{urlencode(query)}", None) if method == "GET" else (route, json.dumps(given))
        headers = {"Content-Type": "application/json"}
        if token := self.ready.get("token"):
            headers["Authorization"] = f"Bearer {token}"
        timeout = PATIENCE_S + max(0, given.get("timeout_ms", 0)) / 1000
        # Not urllib, which would send this to any proxy that the environment names.
        connection = http.client.HTTPConnection(urlsplit(self.ready["control"]).netloc, timeout=timeout)
        try:
            connection.request(method, f"/v1/{path}", body, headers)
            response = connection.getresponse()
            answer: Json = json.load(response)
        except (OSError, http.client.HTTPException) as error:
            raise TercetError(f"the cluster did not answer {route}: {error}", "unreachable") from error
        finally:
            connection.close()
        if response.status >= 400:
            raise refusal(answer["error"])
        return answer

    def close(self) -> None:
        if self.process.returncode is None:
            # Closing the pipe is not enough if a forked child of the test holds it too.
            with contextlib.suppress(TercetError):
                self.request("POST", "shutdown", {})
            self._reap()

    def _reap(self) -> None:
        try:
            self.process.communicate(timeout=PATIENCE_S)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.communicate()


class Api:
    """The control API of one cluster."""

    _supervisor: Supervisor

    def get(self, route: str, /, **query: Any) -> Json:
        """Any GET of the control API, such as `get("replicas", topic="orders")`."""
        return self._supervisor.request("GET", route, query)

    def post(self, route: str, /, **body: Any) -> Json:
        """Any POST of the control API, such as `post("why", target="orders")`."""
        return self._supervisor.request("POST", route, body)
