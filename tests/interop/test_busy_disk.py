"""The kernel can keep a broker waiting for seconds in a call that usually takes microseconds."""

import contextlib
import fcntl
import signal
import sys

import pytest

from bench import load
from harness.common import until
from harness.tercet import Tercet
from harness.wire import Connection


@contextlib.contextmanager
def held(path):
    """Whoever opens the file to write waits in the kernel. Yields a probe for whether somebody does."""
    path.touch()
    before = signal.signal(signal.SIGIO, signal.SIG_IGN)
    with path.open() as file:
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        yield lambda: fcntl.fcntl(file, fcntl.F_GETLEASE) == fcntl.F_UNLCK
    signal.signal(signal.SIGIO, before)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has leases")
def test_a_leader_that_waits_for_its_disk_keeps_its_session_and_its_isr():
    with Tercet("--brokers", "4", "--lenient") as cluster, Connection(cluster.brokers[1].address) as follower:
        leader = cluster.brokers[0]
        cluster.run(
            "topics", "--create", "--topic", "t", "--replica-assignment", "1:2", "--config", "segment.bytes=1000"
        )
        load.await_write(leader, "t", 0)

        def unfenced():
            return {it["NodeId"] for it in follower.ask("Metadata", 1, Topics=[])["Brokers"]}

        with load.Line(leader) as line:
            with held(leader.log_dir / "t-0" / f"{1:020}.log") as is_waiting:
                line.socket.sendall(load.write("t", 0, [(None, bytes(900))]))
                until(is_waiting, "the leader to roll")
                # Two sessions run out meanwhile, one after the other.
                for other in (3, 4):
                    cluster.run("kill", f"broker-{other}")
                    until(lambda other=other: other not in unfenced(), "the end of a session")
                assert unfenced() == {1, 2}
            assert line.acknowledgement("t") == 0
        (partition,) = follower.ask("Metadata", 7, Topics=[{"Name": "t"}])["Topics"][0]["Partitions"]
        assert (partition["LeaderId"], partition["LeaderEpoch"], partition["IsrNodes"]) == (1, 0, [1, 2])
        assert b'"isr_changed"' not in cluster.run("events", "--json").stdout
