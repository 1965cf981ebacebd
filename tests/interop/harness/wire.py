"""Any Kafka request at any version, laid out by the schemas in Kafka's own client jar.

It shares no code with Tercet, so it also checks the crate that Tercet encodes with.
"""

import functools
import io
import json
import re
import socket
import ssl
import struct
import zipfile
from typing import Any, Self

from .common import TOOLS

Message = dict[str, Any]
NUMBERS = {"bool": "?", "int8": "b", "int16": "h", "uint16": "H", "int32": "i", "int64": "q", "float64": "d"}


@functools.cache
def schema(name: str) -> Message:
    with zipfile.ZipFile(next((TOOLS / "jars").glob("kafka-clients-*.jar"))) as jar:
        text = jar.read(f"common/message/{name}.json").decode()
    parsed: Message = json.loads(re.sub(r"(?m)^\s*//.*$", "", text), strict=False)
    return parsed


def within(versions: str, version: int) -> bool:
    if versions == "none":
        return False
    low, _, high = versions.replace("+", "-32767").partition("-")
    return int(low) <= version <= int(high or low)


def varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def read_varint(source: io.BytesIO) -> int:
    byte = source.read(1)[0]
    return byte if byte < 128 else byte & 127 | read_varint(source) << 7


class Codec:
    def __init__(self, name: str, version: int) -> None:
        self.schema, self.version = schema(name), version
        self.flexible = within(self.schema["flexibleVersions"], version)

    def fields(self, field: Message, tagged: bool) -> list[Message]:
        common = {it["name"]: it["fields"] for it in self.schema.get("commonStructs", [])}
        fields = field["fields"] if "fields" in field else common[field["type"].removeprefix("[]")]
        return [it for it in fields if within(it["versions"], self.version) and ("tag" in it) == tagged]

    def default(self, field: Message) -> Any:
        kind, text = field["type"], str(field.get("default", "")).lower()
        if text == "null":
            return None
        if kind in NUMBERS:
            return text == "true" if kind == "bool" else int(text or "0", 0)
        return [] if kind.startswith("[]") else {"string": "", "uuid": bytes(16), "bytes": b""}.get(kind)

    def length(self, count: int, width: str) -> bytes:
        return varint(count + 1) if self.flexible else struct.pack(">" + width, count)

    def write(self, field: Message, kind: str, value: Any) -> bytes:
        if kind in NUMBERS:
            return struct.pack(">" + NUMBERS[kind], value)
        if kind == "uuid":
            return bytes(value)
        if kind in ("string", "bytes", "records") or kind.startswith("[]"):
            width = "h" if kind == "string" else "i"
            if value is None:
                return self.length(-1, width)
            if kind.startswith("[]"):
                return self.length(len(value), width) + b"".join(self.write(field, kind[2:], it) for it in value)
            data: bytes = value.encode() if isinstance(value, str) else value
            return self.length(len(data), width) + data
        marker = b""
        if kind == field.get("type") and within(field.get("nullableVersions", "none"), self.version):
            if value is None:
                return b"\xff"
            marker = b"\x01"
        parts = [
            self.write(it, it["type"], value.get(it["name"], self.default(it))) for it in self.fields(field, False)
        ]
        return marker + b"".join(parts) + (value.get("tags", b"\0") if self.flexible else b"")

    def read(self, field: Message, kind: str, source: io.BytesIO) -> Any:
        if kind in NUMBERS:
            layout = struct.Struct(">" + NUMBERS[kind])
            return layout.unpack(source.read(layout.size))[0]
        if kind == "uuid":
            return source.read(16)
        if kind in ("string", "bytes", "records") or kind.startswith("[]"):
            width = "int16" if kind == "string" else "int32"
            count = read_varint(source) - 1 if self.flexible else self.read(field, width, source)
            if count < 0:
                return None
            if kind.startswith("[]"):
                return [self.read(field, kind[2:], source) for _ in range(count)]
            return source.read(count).decode() if kind == "string" else source.read(count)
        nullable = kind == field.get("type") and within(field.get("nullableVersions", "none"), self.version)
        if nullable and source.read(1) == b"\xff":
            return None
        value = {it["name"]: self.read(it, it["type"], source) for it in self.fields(field, False)}
        by_tag = {int(it["tag"]): it for it in self.fields(field, True)}
        for _ in range(read_varint(source) if self.flexible else 0):
            it = by_tag[read_varint(source)]
            value[it["name"]] = self.read(it, it["type"], io.BytesIO(source.read(read_varint(source))))
        return value


def frame(api: str, version: int, body: Message) -> bytes:
    codec = Codec(api + "Request", version)
    head = struct.pack(">hhih4s", codec.schema["apiKey"], version, 7, 4, b"test") + (b"\0" if codec.flexible else b"")
    content = head + codec.write(codec.schema, "", body)
    return struct.pack(">i", len(content)) + content


class Connection:
    def __init__(self, address: str, seconds: float = 30, tls: ssl.SSLContext | None = None) -> None:
        host, port = address.rsplit(":", 1)
        self.socket = socket.create_connection((host, int(port)), timeout=seconds)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_hostname=host)
        self.incoming = self.socket.makefile("rb")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.incoming.close()
        self.socket.close()

    def ask(self, api: str, version: int, **body: Any) -> Message:
        """Fields that the version lacks are left out, and those not given have their defaults."""
        self.socket.sendall(frame(api, version, body))
        return self.receive(api, version)

    def receive(self, api: str, version: int) -> Message:
        size = self.incoming.read(4)
        if len(size) < 4:
            raise ConnectionResetError("the broker closed the connection")
        source, codec = io.BytesIO(self.incoming.read(int.from_bytes(size))), Codec(api + "Response", version)
        source.read(5 if codec.flexible and api != "ApiVersions" else 4)
        response: Message = codec.read(codec.schema, "", source)
        assert not source.read(), f"bytes follow the {api} v{version} response"
        return response
