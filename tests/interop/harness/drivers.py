"""The programs in clients/, which clients/README.md describes, and what a cluster knows of their groups."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import IO, Self, TypeVar

from .apache import QUICK
from .common import INTEROP, TOOLS, until
from .tercet import Tercet
from .wire import Connection, Message

T = TypeVar("T")


def java(main: str) -> list[str]:
    logging = f"-Dlog4j2.configurationFile={INTEROP}/java/log4j2.properties"
    return ["java", *QUICK, logging, "-cp", f"{TOOLS}/classes:{TOOLS}/jars/*:{TOOLS}/streams/*", main]


def python(client: str) -> list[str]:
    return [sys.executable, "-B", f"{INTEROP}/clients/python/drive_{client}.py"]


COMMANDS = {
    "java": java("Driver"),
    "confluent-kafka": python("confluent_kafka"),
    "kafka-python": python("kafka_python"),
    "aiokafka": python("aiokafka"),
    "kcat": python("kcat"),
    "franz-go": [f"{TOOLS}/go-driver", "franz-go"],
    "sarama": [f"{TOOLS}/go-driver", "sarama"],
    "kafkajs": ["node", f"{TOOLS}/node/driver.js"],
    "word-count": java("WordCount"),
    "worker": java("Worker"),
}


class Driver:
    def __init__(self, client: str, *args: str, env: dict[str, str] | None = None) -> None:
        pipe = subprocess.PIPE
        # In a process group of its own, so that its children end with it.
        self.process = subprocess.Popen(
            [*COMMANDS[client], *args],
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            text=True,
            process_group=0,
            env=os.environ | (env or {}),
        )
        self.output: list[str] = []
        self.errors: list[str] = []
        self.readers = [
            threading.Thread(target=self._collect, args=pair)
            for pair in [(self.process.stdout, self.output), (self.process.stderr, self.errors)]
        ]
        for reader in self.readers:
            reader.start()

    @staticmethod
    def _collect(source: IO[str], lines: list[str]) -> None:
        with source:
            for line in source:
                lines.append(line)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self._end()
        # pytest shows this if the test fails.
        print(f"--- driver {self.process.pid} owned {self.ownerships()}\n{''.join(self.errors[-30:])}")

    def _end(self) -> int:
        assert self.process.stdin
        with contextlib.suppress(BrokenPipeError):
            self.process.stdin.close()
        code = self.process.wait(60)
        for reader in self.readers:
            reader.join()
        return code

    def close(self) -> None:
        """Lets the client commit and leave its group, as an application that shuts down does."""
        assert self._end() == 0

    def tell(self, *words: str) -> None:
        print(*words, file=self.process.stdin, flush=True)

    def said(self, kind: str) -> list[list[str]]:
        """The other words of each line that starts with `kind`."""
        return [line.split()[1:] for line in self.output.copy() if line.startswith(kind)]

    def wait(self, probe: Callable[[], T | None], what: str) -> T:
        def while_running() -> T | None:
            assert self.process.poll() is None, f"the driver ended while the test waited for {what}"
            return probe()

        return until(while_running, what, seconds=90, every=0.05)

    def create(self, topic: str) -> None:
        before = len(self.said("created"))
        self.tell("create", topic)
        self.wait(lambda: len(self.said("created")) > before, f"{topic} to be created")

    def produce(self, topic: str, codec: str, words: list[str]) -> set[str]:
        """Those of the words that were acknowledged."""
        before = len(self.output)
        self.tell("produce", topic, codec, *words)
        self.wait(lambda: len(self.output) >= before + len(words), "an answer to each write")
        return {line.split()[1] for line in self.output[before:] if line.startswith("acked")}

    def ownerships(self) -> list[set[int]]:
        return [set(map(int, words)) for words in self.said("owns")]

    def owns(self) -> set[int]:
        return [set(), *self.ownerships()][-1]

    def records(self) -> list[str]:
        return [words[0] for words in self.said("record")]


class Group:
    def __init__(self, tercet: Tercet, name: str) -> None:
        self.tercet, self.name = tercet, name

    def _coordinator(self) -> Message:
        def find() -> Message | None:
            for broker in self.tercet.brokers:
                with contextlib.suppress(OSError), Connection(broker.address) as connection:
                    found = connection.ask("FindCoordinator", 3, Key=self.name)
                    return None if found["ErrorCode"] else found
            return None

        return until(find, f"a coordinator of {self.name}")

    def _ask(self, api: str, version: int, **body: object) -> Message:
        def ask() -> Message | None:
            found = self._coordinator()
            with contextlib.suppress(OSError), Connection(f"{found['Host']}:{found['Port']}") as connection:
                answer: Message = connection.ask(api, version, **body)["Groups"][0]
                return None if answer["ErrorCode"] else answer
            return None

        return until(ask, f"an answer to {api}")

    def describe(self) -> Message:
        return self._ask("DescribeGroups", 5, Groups=[self.name])

    def listing(self) -> Message:
        found = self._coordinator()
        with Connection(f"{found['Host']}:{found['Port']}") as connection:
            listed: list[Message] = connection.ask("ListGroups", 5)["Groups"]
        return next((it for it in listed if it["GroupId"] == self.name), {})

    def committed(self, topic: str) -> int:
        """The sum of the group's offsets in the topic."""
        topics = self._ask("OffsetFetch", 8, Groups=[{"GroupId": self.name, "Topics": None}])["Topics"]
        return sum(it["CommittedOffset"] for found in topics if found["Name"] == topic for it in found["Partitions"])
