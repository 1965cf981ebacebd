"""A frame that cannot be answered closes its own connection, and nothing else."""

import contextlib
import socket
import struct

from bench import load
from harness.wire import Connection, frame


def sized(content):
    return struct.pack(">i", len(content)) + content


def head(key, version):
    return struct.pack(">hhih", key, version, 7, -1)


BAD = {
    "a negative size": struct.pack(">i", -5) + bytes(20),
    "an empty frame": sized(b""),
    "half a header": sized(b"\0\3\0"),
    "a frame above the limit": struct.pack(">i", 2**31 - 1) + head(0, 7),
    "an unknown key": sized(head(999, 0)),
    "an unknown version": sized(head(3, 99)),
    "a truncated body": sized(frame("Metadata", 1, {"Topics": [{"Name": "orders"}]})[4:-3]),
    "two billion topics": sized(head(3, 1) + struct.pack(">i", 2**31 - 1)),
    "four billion compact topics": sized(head(3, 12) + b"\0\xff\xff\xff\xff\x0f"),
    "HTTP": b"GET / HTTP/1.1\r\n\r\n",
}


def test_bad_frames_close_only_their_connection(tercet):
    address, pids = tercet.brokers[0].address, tercet.pids()
    with Connection(address) as bystander:
        for what, data in BAD.items():
            with Connection(address) as connection, contextlib.suppress(ConnectionResetError):
                connection.socket.sendall(data)
                assert connection.socket.recv(1) == b"", what
            assert len(bystander.ask("Metadata", 1, Topics=[])["Brokers"]) == 3
        with Connection(address) as connection:
            connection.socket.sendall(frame("Metadata", 1, {"Topics": []})[:-2])
            connection.socket.shutdown(socket.SHUT_WR)
            assert connection.socket.recv(1) == b""
    assert tercet.pids() == pids


def test_too_new_an_api_versions_request_is_told_what_is_served(tercet):
    with Connection(tercet.brokers[0].address) as connection:
        connection.socket.sendall(sized(head(18, 99) + b"\0junk"))
        answer = connection.receive("ApiVersions", 0)
        assert answer == {"ErrorCode": 35, "ApiKeys": [{"ApiKey": 18, "MinVersion": 0, "MaxVersion": 4}]}
        assert connection.ask("ApiVersions", 0)["ErrorCode"] == 0


def unread_answers_mib(broker, request, held):
    sizes = []
    for _ in range(4):
        consumer = held.enter_context(load.Line(broker)).socket
        consumer.sendall(request)
        sizes.append(int.from_bytes(consumer.recv(4)) >> 20)
    return sizes


def test_consumers_that_never_read_get_small_answers_unless_they_come_from_the_file(tercet):
    broker = tercet.brokers[0]
    for topic, partitions in [("backlog", 1), ("small", 320)]:
        tercet.run("topics", "--create", "--topic", topic, "--replica-assignment", ",".join(["1"] * partitions))
        load.await_write(broker, topic, partitions - 1)
    load.produce([broker], "backlog", 50 << 20)
    load.send(broker, "small", [load.write("small", number, [(None, bytes(30_000))]) for number in range(320)])
    # Each of these is small enough to be copied into the answer.
    pieces = [{"Partition": number, "PartitionMaxBytes": 32_000} for number in range(320)] * 5
    copied = frame("Fetch", 4, {"ReplicaId": -1, "Topics": [{"Topic": "small", "Partitions": pieces}]})
    with contextlib.ExitStack() as held:
        assert min(unread_answers_mib(broker, load.fetch("backlog", 0, 0, 48 << 20), held)) > 40
        sizes = unread_answers_mib(broker, copied, held)
    assert sizes[0] > 40 and sum(sizes) <= 64
