"""Writing and reading records without a Kafka client."""

from __future__ import annotations

from base64 import b64decode, b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ._api import Api, Json, ms

Data = str | bytes | None
"""A text stands for its UTF-8 bytes."""


@dataclass(frozen=True)
class Record:
    """A record to write. A value of None makes a tombstone, and `timestamp` is in milliseconds since 1970."""

    value: Data
    key: Data = None
    headers: Mapping[str, Data] | Sequence[tuple[str, Data]] = ()
    partition: int | None = None
    timestamp: int | None = None


@dataclass(frozen=True)
class StoredRecord:
    """A record that was read."""

    partition: int
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: list[tuple[str, bytes | None]]


def _field(name: str, data: Data) -> Json:
    if data is None:
        return {name: None}
    return {f"{name}_base64": b64encode(data.encode() if isinstance(data, str) else data).decode()}


def _bytes(name: str, found: Json) -> bytes | None:
    text: str | None = found[name]
    if text is not None:
        return text.encode()
    return b64decode(found[f"{name}_base64"]) if f"{name}_base64" in found else None


def _written(record: Record) -> Json:
    pairs = record.headers.items() if isinstance(record.headers, Mapping) else record.headers
    headers = [{"key": name, **_field("value", value)} for name, value in pairs]
    place = {"partition": record.partition, "timestamp": record.timestamp}
    return {**_field("key", record.key), **_field("value", record.value), "headers": headers, **place}


def _stored(found: Json) -> StoredRecord:
    headers = [(it["key"], _bytes("value", it)) for it in found["headers"]]
    key, value = _bytes("key", found), _bytes("value", found)
    return StoredRecord(found["partition"], found["offset"], found["timestamp"], key, value, headers)


class Records(Api):
    def produce(self, topic: str, *records: Record | str | bytes) -> list[tuple[int, int]]:
        """Writes records, or bare values, with acks=all. Returns the partition and offset of each."""
        written = [_written(it if isinstance(it, Record) else Record(it)) for it in records]
        return [
            (it["partition"], it["offset"]) for it in self.post("produce", topic=topic, records=written)["positions"]
        ]

    def read(
        self,
        topic: str,
        *,
        partition: int | None = None,
        from_offset: int | None = None,
        count: int | None = None,
        uncommitted: bool = False,
        timeout: float | None = None,
    ) -> list[StoredRecord]:
        """A topic's committed records, by partition and offset, once there are at least `count`."""
        place = {"partition": partition, "from": from_offset}
        found = self.get("records", topic=topic, **place, count=count, uncommitted=uncommitted, timeout_ms=ms(timeout))
        return [_stored(it) for it in found["records"]]
