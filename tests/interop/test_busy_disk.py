"""The kernel can keep a broker waiting for seconds in a call that usually takes microseconds."""

import contextlib
import fcntl
import signal
import sys
from functools import partial

import pytest

from bench import load
from harness.common import until
from harness.tercet import Tercet
from harness.wire import Connection


@contextlib.contextmanager
def leased(path):
    """Whoever opens the file to write waits in the kernel."""
    path.touch()
    with path.open() as file:
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        # The usual notice, SIGIO, would end this process.
        fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
        yield file


def is_awaited(file):
    return fcntl.fcntl(file, fcntl.F_GETLEASE) == fcntl.F_UNLCK


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has leases")
def test_a_leader_that_waits_for_its_disk_twice_running_keeps_its_session_and_its_isrs():
    with Tercet("--brokers", "6", "--lenient") as cluster, Connection(cluster.brokers[1].address) as follower:
        leader, topics = cluster.brokers[0], {"t": (3, 4), "u": (5, 6)}
        for topic in topics:
            small = ["--config", "segment.bytes=1000"]
            cluster.run("topics", "--create", "--topic", topic, "--replica-assignment", "1:2", *small)
            load.await_write(leader, topic, 0)

        def unfenced():
            return {it["NodeId"] for it in follower.ask("Metadata", 1, Topics=[])["Brokers"]}

        with load.Line(leader) as line, contextlib.ExitStack() as stack:
            # A lease ends when its file is closed.
            files = {topic: stack.enter_context(leased(leader.log_dir / f"{topic}-0/{1:020}.log")) for topic in topics}
            line.socket.sendall(b"".join(load.write(topic, 0, [(None, bytes(900))]) for topic in topics))
            for topic, others in topics.items():
                until(partial(is_awaited, files[topic]), "the leader to roll")
                # Two sessions run out meanwhile, one after the other.
                for other in others:
                    cluster.run("kill", f"broker-{other}")
                    until(lambda other=other: other not in unfenced(), "the end of a session")
                assert {1, 2} <= unfenced()
                files[topic].close()
                assert line.acknowledgement(topic) == 0
        for topic in follower.ask("Metadata", 7, Topics=[{"Name": it} for it in topics])["Topics"]:
            (partition,) = topic["Partitions"]
            assert (partition["LeaderId"], partition["LeaderEpoch"], partition["IsrNodes"]) == (1, 0, [1, 2])
        assert b'"isr_changed"' not in cluster.run("events", "--json").stdout
