"""Record batches, built byte by byte so that both brokers get the same ones."""

import gzip
import struct
from collections.abc import Sequence
from pathlib import Path

import lz4.frame
from crc32c import crc32c

from .wire import varint

Record = tuple[bytes | None, bytes | None]
TIMESTAMP = 1_700_000_000_000
GZIP, LZ4 = 1, 3
# By their numbers in a batch's attributes.
CODECS = ["none", "gzip", "snappy", "lz4", "zstd"]


def signed(value: int) -> bytes:
    return varint(value << 1 ^ value >> 63)


def sized(data: bytes | None) -> bytes:
    return signed(-1) if data is None else signed(len(data)) + data


def batch(
    records: Sequence[Record],
    timestamp: int = TIMESTAMP,
    attributes: int = 0,
    producer: tuple[int, int, int] = (-1, -1, -1),
) -> bytes:
    """Keys and values, a millisecond apart. `producer` is the id, the epoch and the first sequence."""
    bodies = [b"\0" + signed(n) * 2 + sized(key) + sized(value) + b"\0" for n, (key, value) in enumerate(records)]
    payload = b"".join(map(sized, bodies))
    if attributes & 7 == GZIP:
        payload = gzip.compress(payload, mtime=0)
    if attributes & 7 == LZ4:
        payload = lz4.frame.compress(payload, block_linked=False, store_size=False)
    last = len(records) - 1
    covered = struct.pack(">hiqqqhii", attributes, last, timestamp, timestamp + last, *producer, len(records)) + payload
    return struct.pack(">qiibI", 0, len(covered) + 9, -1, 2, crc32c(covered)) + covered


def stored_codecs(log_dir: Path, topic: str) -> set[str]:
    """The codecs of a topic's batches in one broker's files."""
    found = set()
    for file in log_dir.glob(f"{topic}-*/*.log"):
        log = file.read_bytes()
        while log:
            found.add(CODECS[log[22] & 7])
            log = log[12 + int.from_bytes(log[8:12]) :]
    return found
