import faulthandler
import functools

from commands import BOOTSTRAP, OPTION, SECURITY, end_of_input, report, say, serve
from confluent_kafka import Consumer, KafkaException, Producer
from confluent_kafka.admin import AdminClient, NewTopic

COMMON = {"bootstrap.servers": BOOTSTRAP} | SECURITY


def create(topic):
    admin = AdminClient(COMMON)
    admin.create_topics([NewTopic(topic, 3, 3)])[topic].result()
    say("created")


@functools.cache
def producer(codec):
    return Producer(COMMON | {"compression.type": codec})


def produce(topic, codec, *words):
    for word in words:
        producer(codec).produce(topic, word, word, on_delivery=lambda error, _, word=word: report(word, error))
    producer(codec).flush()


def consume(topic, group):
    protocol = {"group.protocol": "consumer"} if OPTION == "kip-848" else {}
    consumer = Consumer(COMMON | protocol | {"group.id": group, "auto.offset.reset": "earliest"})
    owned = set()

    def note(change):
        return lambda _, partitions: (change(it.partition for it in partitions), say("owns", *owned))

    consumer.subscribe([topic], on_assign=note(owned.update), on_revoke=note(owned.difference_update))
    ended = end_of_input()
    while not ended.is_set():
        if (record := consumer.poll(0.1)) is not None:
            if record.error():
                raise KafkaException(record.error())
            say("record", record.value().decode())
    consumer.close()


def copy(source, target, group):
    writer = Producer(COMMON | {"transactional.id": group})
    writer.init_transactions()
    consumer = Consumer(COMMON | {"group.id": group, "auto.offset.reset": "earliest", "enable.auto.commit": False})
    consumer.subscribe([source])
    while True:
        records = consumer.consume(100, 0.1)
        if not records:
            continue
        writer.begin_transaction()
        for record in records:
            if record.error():
                raise KafkaException(record.error())
            writer.produce(target, record.value(), record.key())
        positions = [it for it in consumer.position(consumer.assignment()) if it.offset >= 0]
        # The call can wait for ever on a coordinator that has left the metadata, whatever its timeout, so the
        # process ends: https://github.com/confluentinc/librdkafka/issues/5511
        faulthandler.dump_traceback_later(15, exit=True)
        writer.send_offsets_to_transaction(positions, consumer.consumer_group_metadata())
        faulthandler.cancel_dump_traceback_later()
        writer.commit_transaction()
        say("copied", len(records))


serve(create, produce, consume, copy)
