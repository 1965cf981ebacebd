"""Java's share consumer works through a queue."""

import contextlib

import pytest

from harness.drivers import Driver


@pytest.mark.slow
@pytest.mark.parametrize("workers", [1, 3])
def test_a_queue_is_drained_through_kills_with_nothing_lost(tercet, workers):
    tercet.run("topics", "--create", "--topic", "jobs", "--partitions", 2)
    settings = "share.auto.offset.reset=earliest,share.record.lock.duration.ms=5000,share.session.timeout.ms=3000"
    tercet.run("configs", "--alter", "--group", "workers", "--add-config", settings)
    queued = set()

    def queue(label):
        jobs = [f"{label}-{number}" for number in range(60)]
        tercet.run("console-producer", "--topic", "jobs", "--sync", stdin="\n".join(jobs).encode())
        queued.update(jobs)

    def hold_an_acknowledgement(label):
        fault = tercet.json("rule", "--api", "ShareAcknowledge", "--hold")["faults"][0]["id"]
        queue(label)
        tercet.run("wait", "hits", fault, 1, "--timeout", "60s")
        return fault

    def drain():
        tercet.run("wait", "lag", "workers", 0, "--timeout", "60s")
        assert set(tercet.read("done")) == queued

    with contextlib.ExitStack() as stack:

        def start():
            return stack.enter_context(Driver("worker", tercet.bootstrap, "careful"))

        running = [start() for _ in range(workers)]
        queue("first")
        tercet.run("wait", "group", "workers", "--members", workers, "--timeout", "60s")
        drain()
        # Among them the brokers are the leaders, the group's coordinator and the share coordinators.
        for broker in tercet.brokers:
            held = hold_an_acknowledgement(f"broker{broker.id}")
            tercet.run("kill", broker.id)
            tercet.run("heal", held)
            drain()
            tercet.run("heal")
            tercet.run("wait", "healthy")
        hold_an_acknowledgement("crash")
        for worker in running:
            worker.process.kill()
            worker.process.wait()
        tercet.run("heal")
        successor = start()
        drain()
        assert successor.records()

    tercet.kill_all()
    tercet.start_all()
    tercet.run("wait", "healthy")
    assert tercet.json("load", "jobs", "--group", "workers", "--protocol", "share")["read"] == 0
