"""Runs a command with our tool and with Kafka's, and compares them.

A script has one command a line. `{t}` is a topic of the test's own, and `{d}` its scratch directory.
"""

import itertools
import shlex

from harness.common import TERCET, run

NUMBERS = itertools.count()


class Both:
    def __init__(self, java, scratch, cluster=None):
        self.java, self.scratch, self.cluster = java, scratch, cluster
        self.topic = f"tools{next(NUMBERS)}x"

    def words(self, line, topic=None):
        name, *args = shlex.split(line.replace("{t}", topic or self.topic).replace("{d}", str(self.scratch)))
        server = ["--bootstrap-server", self.cluster.bootstrap] if name != "dump-log" else []
        return [name, *args, *server] if name == "cluster" else [name, *server, *args]

    def ours(self, line, stdin=b"", topic=None, check=True):
        return run(TERCET, "--dir", self.scratch, *self.words(line, topic), stdin=stdin, check=check)

    def theirs(self, line, stdin=b"", topic=None):
        return self.java.run(*self.words(line, topic), stdin=stdin)

    def agree(self, script, code=0, stdin=b"", normalize=lambda text: text, twin=False):
        """With `twin`, Kafka's tool works on a second topic, for commands that cannot be run twice."""
        differences = []
        for line in filter(None, map(str.strip, script.splitlines())):
            ours = self.ours(line, stdin, check=False)
            theirs = self.theirs(line, stdin, self.twin if twin else None)
            if twin:
                theirs.stdout = theirs.stdout.replace(self.twin.encode(), self.topic.encode())
            left, right = [(done.returncode, normalize(done.stdout.decode("latin-1"))) for done in (ours, theirs)]
            if left != right:
                differences.append(f"{line}\n  ours:   {left} {ours.stderr}\n  theirs: {right} {theirs.stderr[:300]}")
            elif ours.returncode != code:
                differences.append(f"{line}\n  both exit with {ours.returncode}: {ours}")
            assert b"panicked" not in ours.stderr
        assert not differences, "\n".join(differences)
        return ours

    @property
    def twin(self):
        return self.topic.replace("x", "y")

    def create(self, options=""):
        for topic in (self.topic, self.twin):
            self.ours(f"topics --create --topic {{t}} {options}", topic=topic)

    def file(self, name, content):
        (self.scratch / name).write_bytes(content.encode() if isinstance(content, str) else content)


def sorted_lines(text):
    return sorted(text.splitlines())
