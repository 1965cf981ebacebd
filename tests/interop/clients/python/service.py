"""A program for `chaos` to judge: `service.py ROLE [HABIT]... [SETTING=VALUE]...`. Settings go to the producer."""

import itertools
import os
import socket
import sys
import threading
import time

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaException, Producer

ROLE, HABITS = sys.argv[1], {word for word in sys.argv[2:] if "=" not in word}
BROKERS = {
    name.removeprefix("KAFKA_").lower().replace("_", "."): value
    for name, value in os.environ.items()
    if name.startswith(("KAFKA_BOOTSTRAP_", "KAFKA_SECURITY_", "KAFKA_SSL_", "KAFKA_SASL_"))
}
SETTINGS = dict(word.split("=") for word in sys.argv[2:] if "=" in word)


def on_error(error, *_):
    if error and "exits-on-error" in HABITS:
        sys.exit(f"giving up: {error}")


def new_producer(**settings):
    return Producer(BROKERS | {"enable.idempotence": "true", "error_cb": on_error} | settings | SETTINGS)


def new_consumer():
    settings = {"group.id": "it's <b>", "enable.auto.commit": "auto-commits" in HABITS}
    settings["group.protocol"] = "consumer" if "kip-848" in HABITS else "classic"
    consumer = Consumer(BROKERS | settings | {"auto.offset.reset": "latest" if "latest" in HABITS else "earliest"})
    consumer.subscribe(["in"])
    return consumer


def batches(consumer):
    batch = []
    while True:
        batch += [it for it in consumer.consume(50, 0.05) if not it.error()]
        if len(batch) >= (1000 if "large-batches" in HABITS else 1):
            time.sleep(len(batch) * ("slow" in HABITS))
            yield batch
            batch = []


def send(producer, batch):
    for it in batch:
        key = None if "keyless" in HABITS else it.key()
        timestamp = it.timestamp()[1] if "keeps-timestamps" in HABITS else 0
        producer.produce("out", key=key, value=it.value(), timestamp=timestamp, on_delivery=on_error)


def commit(consumer):
    try:
        consumer.commit(asynchronous=False)
    except KafkaException as error:
        print("the commit failed:", error)
        if "ceases-to-commit" in HABITS:
            HABITS.add("has-ceased")
        if "hangs-after-failed-commit" in HABITS:
            time.sleep(3600)
        if "ends-after-failed-commit" in HABITS:
            sys.exit(0)


def write():
    producer = new_producer()
    for number in itertools.count():
        for _ in range(3 if "equal" in HABITS else 1):
            producer.produce("out", value="same" if "equal" in HABITS else str(number), on_delivery=on_error)
        producer.poll(0)
        time.sleep(0.02)


def read():
    consumer = new_consumer()
    for _ in batches(consumer):
        if "auto-commits" not in HABITS:
            commit(consumer)


def copy():
    producer, consumer = new_producer(), new_consumer()
    for batch in batches(consumer):
        if "commits-first" in HABITS:
            commit(consumer)
        if "outbox" in HABITS:
            threading.Timer(5, send, [producer, batch]).start()
        else:
            send(producer, batch)
        if "auto-commits" not in HABITS:
            producer.flush()
        if not HABITS & {"commits-first", "auto-commits", "has-ceased"}:
            commit(consumer)


def copy_surely():
    consumer = new_consumer()
    producer = new_producer(**{"enable.idempotence": "false", "acks": "all", "max.in.flight": 1})
    for batch in batches(consumer):
        while batch:
            failed = []
            for it in batch:
                note = lambda error, _, it=it, failed=failed: error and failed.append(it)  # noqa: E731
                try:
                    producer.produce("out", key=it.key(), value=it.value(), on_delivery=note)
                except KafkaException:
                    failed.append(it)
            producer.flush()
            batch = failed
            time.sleep(0.2 * bool(failed))
        commit(consumer)


def retrying(call):
    while True:
        try:
            return call()
        except KafkaException as error:
            if not error.args[0].retriable():
                raise


def transact():
    producer = new_producer(**{"transactional.id": f"copier-{os.getpid()}" if "new-id" in HABITS else "copier"})
    retrying(producer.init_transactions)
    consumer = new_consumer()
    for batch in batches(consumer):
        producer.begin_transaction()
        try:
            send(producer, batch)
            offsets, member = consumer.position(consumer.assignment()), consumer.consumer_group_metadata()
            retrying(lambda: producer.send_offsets_to_transaction(offsets, member))  # noqa: B023
            retrying(producer.commit_transaction)
        except KafkaException as error:
            if not error.args[0].txn_requires_abort():
                raise
            retrying(producer.abort_transaction)
            for it in [] if "never-rewinds" in HABITS else consumer.committed(consumer.assignment()):
                it.offset = OFFSET_BEGINNING if it.offset < 0 else it.offset
                consumer.seek(it)


if "PORT" in os.environ:
    listening = socket.create_server(("127.0.0.1", int(os.environ["PORT"])))
{"write": write, "read": read, "copy": copy, "copy-surely": copy_surely, "transact": transact}[ROLE]()
