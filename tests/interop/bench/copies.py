"""The limit that the machine sets: three plain copies of the same bytes, over loopback into files."""

import multiprocessing
import os
import resource
import socket
import tempfile

from .load import BATCH_BYTES
from .process import Cost, settle, timed


def link() -> tuple[socket.socket, socket.socket]:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return socket.create_connection(server.getsockname()), server.accept()[0]


def store(source: socket.socket, onward: list[socket.socket], path: str, chunks: int) -> None:
    buffer = bytearray(BATCH_BYTES)
    with open(path, "wb", buffering=0) as file:
        for _ in range(chunks):
            source.recv_into(buffer, BATCH_BYTES, socket.MSG_WAITALL)
            file.write(buffer)
            for follower in onward:
                follower.sendall(buffer)


def children_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def three_copies(size: int) -> Cost:
    """One process stores the bytes and passes them to two more. Nothing is checked or acknowledged."""
    links, chunks, chunk = [link() for _ in range(3)], size // BATCH_BYTES, os.urandom(BATCH_BYTES)
    with tempfile.TemporaryDirectory() as scratch:
        onward, fork = [[near for near, _ in links[1:]], [], []], multiprocessing.get_context("fork")
        copiers = [
            fork.Process(target=store, args=(far, onward[n], f"{scratch}/{n}", chunks))
            for n, (_, far) in enumerate(links)
        ]
        settle()
        before = children_cpu_s()
        with timed() as cost:
            for copier in copiers:
                copier.start()
            for _ in range(chunks):
                links[0][0].sendall(chunk)
            for copier in copiers:
                copier.join()
                assert copier.exitcode == 0
    for near, far in links:
        near.close()
        far.close()
    return Cost(cost.seconds, children_cpu_s() - before)
