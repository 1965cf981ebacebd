import functools
import os

from commands import BOOTSTRAP, LOGIN, SECURITY, end_of_input, report, say, serve
from kafka import ConsumerRebalanceListener, KafkaAdminClient, KafkaConsumer, KafkaProducer
from kafka.net.sasl.oauth import AbstractTokenProvider


class Token(AbstractTokenProvider):
    def token(self):
        return os.environ["BEARER_TOKEN"]


COMMON = LOGIN | {
    "bootstrap_servers": BOOTSTRAP.split(","),
    "sasl_oauth_token_provider": Token(),
    "ssl_cafile": SECURITY.get("ssl.ca.location"),
    "ssl_certfile": SECURITY.get("ssl.certificate.location"),
    "ssl_keyfile": SECURITY.get("ssl.key.location"),
}


def create(topic):
    admin = KafkaAdminClient(**COMMON)
    admin.create_topics({topic: {"num_partitions": 3, "replication_factor": 3}})
    admin.close()
    say("created")


@functools.cache
def producer(codec):
    return KafkaProducer(**COMMON, compression_type=None if codec == "none" else codec)


def produce(topic, codec, *words):
    sent = [producer(codec).send(topic, word.encode(), word.encode()) for word in words]
    producer(codec).flush()
    for word, outcome in zip(words, sent, strict=True):
        try:
            outcome.get()
            report(word, None)
        except Exception as error:
            report(word, error)


class Listener(ConsumerRebalanceListener):
    def on_partitions_revoked(self, revoked):
        say("owns")

    def on_partitions_assigned(self, assigned):
        say("owns", *(it.partition for it in assigned))


def consume(topic, group):
    consumer = KafkaConsumer(**COMMON, group_id=group, auto_offset_reset="earliest")
    consumer.subscribe([topic], listener=Listener())
    ended = end_of_input()
    while not ended.is_set():
        for records in consumer.poll(timeout_ms=1000).values():
            for record in records:
                say("record", record.value.decode())
    consumer.close()


def transact(topic):
    writer = KafkaProducer(**COMMON, transactional_id="payments")
    writer.init_transactions()
    for word, end in [(b"dropped", writer.abort_transaction), (b"kept", writer.commit_transaction)]:
        writer.begin_transaction()
        writer.send(topic, word).get()
        end()
    writer.close()
    say("done")


serve(create, produce, consume, transact)
