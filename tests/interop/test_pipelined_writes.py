"""A producer that keeps five writes in flight sees what it would on Apache Kafka, when a follower freezes."""

import os
import signal
from itertools import groupby

import pytest

from bench import load
from harness.batch import batch
from harness.tercet import Tercet
from harness.wire import Connection, frame

IN_FLIGHT, REQUEST_TIMED_OUT = 5, 7


def record(number):
    return batch([(None, b"%06d" % number)])


def story(cluster, follower):
    leader, topic, answers, sent = cluster.brokers[0], "pipelined", [], []
    load.create(cluster.brokers, topic, 1, {"retention.ms": -1})
    log = next((leader.log_dir / f"{topic}-0").glob("*.log"))
    before = log.stat().st_size

    def answer(timeout_ms):
        while len(sent) < len(answers) + IN_FLIGHT:
            data = [{"Name": topic, "PartitionData": [{"Index": 0, "Records": record(len(sent))}]}]
            connection.socket.sendall(frame("Produce", 8, {"Acks": -1, "TimeoutMs": timeout_ms, "TopicData": data}))
            sent.append(b"%06d" % len(sent))
        answers.append(connection.receive("Produce", 8)["Responses"][0]["PartitionResponses"][0])

    with Connection(leader.address) as connection:
        for _ in range(500):
            answer(500)
        os.kill(follower, signal.SIGSTOP)
        try:
            while [it["ErrorCode"] for it in answers[-IN_FLIGHT - 1 :]] != [REQUEST_TIMED_OUT] * (IN_FLIGHT + 1):
                answer(100)
            unanswered = (log.stat().st_size - before) // len(record(0)) - len(answers)
        finally:
            os.kill(follower, signal.SIGCONT)
        for _ in range(500):
            answer(30_000)
    stored, size = log.read_bytes()[before:], len(record(0))
    return {
        "errors": {it["ErrorCode"] for it in answers},
        "last error": answers[-1]["ErrorCode"],
        "runs of offsets": len(list(groupby(it["BaseOffset"] - place for place, it in enumerate(answers)))),
        "stored in order": all(sent[n] in stored[n * size : (n + 1) * size] for n in range(len(answers))),
        "waits with one write at most": unanswered <= 1,
    }


@pytest.mark.slow
def test_order_errors_and_what_waits_are_kafkas(kafka):
    with Tercet("--set=replica.lag.time.max.ms=30000", "--set=broker.session.timeout.ms=9000") as tercet:
        ours = story(tercet, tercet.json("status")["brokers"][2]["pid"])
    assert ours == story(kafka, kafka.pids()[2])
    assert ours["runs of offsets"] == 1 and ours["stored in order"] and ours["waits with one write at most"]
