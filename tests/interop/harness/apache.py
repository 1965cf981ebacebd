"""Apache Kafka: its tools, and a cluster of three nodes that are both broker and controller."""

import base64
import contextlib
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from .common import INTEROP, TOOLS, Broker, run, until
from .wire import Connection

JAVA = ["java", f"-Dlog4j2.configurationFile={INTEROP}/java/log4j2.properties", "-cp", f"{TOOLS}/jars/*"]
# Tests care for how soon a JVM starts, and not for how fast it then runs.
QUICK = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx512M"]
# What kafka-server-start.sh gives a broker.
AS_SHIPPED = ["-Xmx1G", "-Xms1G", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20", "-XX:InitiatingHeapOccupancyPercent=35"]
# Tercet's defaults are those of a production cluster.
LIKE_TERCET = {"default.replication.factor": "3", "min.insync.replicas": "2"}
IDS = (1, 2, 3)
LOOPBACK = ("127.0.0.1", 0)

MAIN_CLASSES = {
    "acls": "org.apache.kafka.tools.AclCommand",
    "broker-api-versions": "org.apache.kafka.tools.BrokerApiVersionsCommand",
    "client-metrics": "org.apache.kafka.tools.ClientMetricsCommand",
    "cluster": "org.apache.kafka.tools.ClusterTool",
    "configs": "kafka.admin.ConfigCommand",
    "console-consumer": "org.apache.kafka.tools.consumer.ConsoleConsumer",
    "console-producer": "org.apache.kafka.tools.ConsoleProducer",
    "console-share-consumer": "org.apache.kafka.tools.consumer.ConsoleShareConsumer",
    "consumer-groups": "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand",
    "consumer-perf-test": "org.apache.kafka.tools.ConsumerPerformance",
    "delegation-tokens": "org.apache.kafka.tools.DelegationTokenCommand",
    "delete-records": "org.apache.kafka.tools.DeleteRecordsCommand",
    "dump-log": "org.apache.kafka.tools.DumpLogSegments",
    "e2e-latency": "org.apache.kafka.tools.EndToEndLatency",
    "features": "org.apache.kafka.tools.FeatureCommand",
    "get-offsets": "org.apache.kafka.tools.GetOffsetShell",
    "groups": "org.apache.kafka.tools.GroupsCommand",
    "leader-election": "org.apache.kafka.tools.LeaderElectionCommand",
    "log-dirs": "org.apache.kafka.tools.LogDirsCommand",
    "metadata-quorum": "org.apache.kafka.tools.MetadataQuorumCommand",
    "producer-perf-test": "org.apache.kafka.tools.ProducerPerformance",
    "reassign-partitions": "org.apache.kafka.tools.reassign.ReassignPartitionsCommand",
    "replica-verification": "org.apache.kafka.tools.ReplicaVerificationTool",
    "share-consumer-perf-test": "org.apache.kafka.tools.ShareConsumerPerformance",
    "share-groups": "org.apache.kafka.tools.consumer.group.ShareGroupCommand",
    "storage": "kafka.tools.StorageTool",
    "streams-groups": "org.apache.kafka.tools.streams.StreamsGroupCommand",
    "topics": "org.apache.kafka.tools.TopicCommand",
    "transactions": "org.apache.kafka.tools.TransactionsCommand",
    "verifiable-consumer": "org.apache.kafka.tools.VerifiableConsumer",
    "verifiable-producer": "org.apache.kafka.tools.VerifiableProducer",
    "verifiable-share-consumer": "org.apache.kafka.tools.VerifiableShareConsumer",
}


def tool_command(name: str, *args: object, flags: list[str] = QUICK) -> list[str]:
    return [*JAVA, *flags, MAIN_CLASSES[name], *map(str, args)]


def tool(name: str, *args: object, stdin: bytes = b"", check: bool = True) -> subprocess.CompletedProcess[bytes]:
    """Runs what kafka-NAME.sh runs."""
    return run(*tool_command(name, *args), stdin=stdin, check=check)


# Reads a line of base64 words (class, input, arguments), and answers with one (exit code, output, errors).
TOOL_SERVER = """
import java.io.*;
import java.util.*;
import java.util.concurrent.*;
import org.apache.kafka.common.utils.Exit;

public class ToolServer {
    public static void main(String[] unused) throws Exception {
        var requests = new Scanner(System.in);
        var replies = System.out;
        var out = new ByteArrayOutputStream();
        var err = new ByteArrayOutputStream();
        System.setOut(new PrintStream(out, true, "UTF-8"));
        System.setErr(new PrintStream(err, true, "UTF-8"));
        while (requests.hasNextLine()) {
            var words = Arrays.stream(requests.nextLine().split(" ", -1)).map(Base64.getDecoder()::decode).toList();
            System.setIn(new ByteArrayInputStream(words.get(1)));
            int code = run(new String(words.get(0)), words.stream().skip(2).map(String::new).toArray(String[]::new));
            var base64 = Base64.getEncoder();
            replies.println(code + " " + base64.encodeToString(out.toByteArray())
                + " " + base64.encodeToString(err.toByteArray()));
            out.reset();
            err.reset();
        }
        Runtime.getRuntime().halt(0);
    }

    static int run(String tool, String[] args) throws Exception {
        var code = new CompletableFuture<Integer>();
        var hooks = new CopyOnWriteArrayList<Runnable>();
        Exit.setShutdownHookAdder((name, hook) -> hooks.add(hook));
        // Never returns. An exception would be caught by the tool, which would then print more.
        Exit.setExitProcedure((status, message) -> {
            code.complete(status);
            new Semaphore(0).acquireUninterruptibly();
        });
        new Thread(() -> {
            try {
                Class.forName(tool).getMethod("main", String[].class).invoke(null, (Object) args);
                code.complete(0);
            } catch (Throwable uncaught) {
                uncaught.printStackTrace();
                code.complete(1);
            }
        }).start();
        int status = code.completeOnTimeout(124, 120, TimeUnit.SECONDS).get();
        hooks.forEach(Runnable::run);
        return status;
    }
}
"""


class Tools:
    """Kafka's tools in one JVM, where a run takes tens of milliseconds and not seconds."""

    def __init__(self) -> None:
        self.dir = Path(tempfile.mkdtemp(prefix="kafka-tools-"))
        source = self.dir / "ToolServer.java"
        source.write_text(TOOL_SERVER)
        command = [*JAVA, *QUICK, "-Dfile.encoding=UTF-8", str(source)]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def run(self, name: str, *args: object, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        """As `tool`, but it does not check the exit code, and `stdin` is not behind /dev/stdin."""
        assert self.process.stdin and self.process.stdout
        words = [MAIN_CLASSES[name].encode(), stdin, *(str(arg).encode() for arg in args)]
        self.process.stdin.write(b" ".join(map(base64.b64encode, words)) + b"\n")
        self.process.stdin.flush()
        code, out, err = self.process.stdout.readline().split(b" ")
        return subprocess.CompletedProcess(name, int(code), base64.b64decode(out), base64.b64decode(err))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.communicate()
        shutil.rmtree(self.dir)


class Kafka:
    def __init__(
        self, settings: dict[str, str] | None = None, flags: list[str] = QUICK, listeners: Sequence[str] = ()
    ) -> None:
        """`listeners` are beside PLAINTEXT, which the brokers use among themselves."""
        self.dir = Path(tempfile.mkdtemp(prefix="kafka-"))
        self.processes: list[subprocess.Popen[bytes]] = []
        with contextlib.ExitStack() as held:
            self._addresses = {
                name: [f"127.0.0.1:{held.enter_context(socket.create_server(LOOPBACK)).getsockname()[1]}" for _ in IDS]
                for name in ("PLAINTEXT", "CONTROLLER", *listeners)
            }
        self.brokers = [Broker(id, self.addresses("PLAINTEXT")[id - 1], self.dir / f"broker-{id}") for id in IDS]
        self.bootstrap = ",".join(broker.address for broker in self.brokers)
        voters = dict(zip(IDS, self.addresses("CONTROLLER"), strict=True))
        try:
            files = [self._configure(broker, voters, LIKE_TERCET | (settings or {})) for broker in self.brokers]
            self._commands = [[*JAVA, *flags, "kafka.Kafka", str(file)] for file in files]
            self._run([tool_command("storage", "format", "-t", "dGVyY2V0LWludGVyb3AtMA", "-c", it) for it in files])
            for formatting in self.processes:
                formatting.wait()
            self.start_all()
        except BaseException:
            self.__exit__()
            raise

    def addresses(self, listener: str) -> list[str]:
        return self._addresses[listener]

    def _configure(self, broker: Broker, voters: dict[int, str], settings: dict[str, str]) -> Path:
        settings = settings | {
            "node.id": str(broker.id),
            "process.roles": "broker,controller",
            "listeners": ",".join(f"{name}://{each[broker.id - 1]}" for name, each in self._addresses.items()),
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": ",".join(f"{id}@{address}" for id, address in voters.items()),
            "log.dirs": str(broker.log_dir),
        }
        file = broker.log_dir.with_suffix(".properties")
        file.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
        return file

    def _run(self, commands: list[list[str]]) -> None:
        with (self.dir / "output").open("ab") as output:
            self.processes = [subprocess.Popen(command, stdout=output, stderr=output) for command in commands]

    def start_all(self) -> None:
        self._run(self._commands)
        until(self._is_ready, "Apache Kafka to start", seconds=240, every=0.05)

    def kill_all(self) -> None:
        for process in self.processes:
            process.kill()
        for process in self.processes:
            process.wait()

    def _is_ready(self) -> bool:
        if any(process.poll() is not None for process in self.processes):
            raise RuntimeError(f"Apache Kafka stopped:\n{(self.dir / 'output').read_text()}")
        try:
            for broker in self.brokers:
                with Connection(broker.address, seconds=1) as connection:
                    if len(connection.ask("Metadata", 1, Topics=[])["Brokers"]) < len(self.brokers):
                        return False
        except OSError:
            return False
        return True

    def pids(self) -> list[int]:
        return [process.pid for process in self.processes]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill_all()
        shutil.rmtree(self.dir)
