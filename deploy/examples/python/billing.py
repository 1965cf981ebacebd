"""Writes an invoice for each order, at least once. With --flawed its producer trusts the leader alone."""

import os
import signal
import sys
import threading

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer

SOUND = {"acks": "all", "enable.idempotence": "true"}
FLAWED = {"acks": "1"}


def check_delivery(error: KafkaError | None, _: Message) -> None:
    # The client has already retried for five minutes. Ending here leaves the order uncommitted.
    if error:
        raise KafkaException(error)


def main() -> None:
    common = {"bootstrap.servers": os.environ["KAFKA_BOOTSTRAP_SERVERS"], "client.id": "billing"}
    producer = Producer(common | (FLAWED if "--flawed" in sys.argv else SOUND))
    consumer = Consumer(common | {"group.id": "billing", "auto.offset.reset": "earliest", "enable.auto.commit": False})
    consumer.subscribe(["orders"])
    stopping = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())

    while not stopping.is_set():
        orders = [order for order in consumer.consume(100, timeout=0.1) if not order.error()]
        if not orders:
            continue
        for order in orders:
            producer.produce("invoices", key=order.key(), value=order.value(), on_delivery=check_delivery)
        producer.flush()
        try:
            consumer.commit(asynchronous=False)
        except KafkaException as error:
            print(f"The commit failed, so these orders may come again: {error}")
    consumer.close()


if __name__ == "__main__":
    main()
