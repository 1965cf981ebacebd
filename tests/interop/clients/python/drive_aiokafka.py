import asyncio
import ssl
import sys

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, ConsumerRebalanceListener
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.errors import KafkaError
from commands import BOOTSTRAP, LOGIN, SECURITY, end_of_input, report, say

TLS = ssl.create_default_context(cafile=SECURITY.get("ssl.ca.location"))
COMMON = LOGIN | {"bootstrap_servers": BOOTSTRAP.split(","), "ssl_context": TLS}
producers = {}


async def create(topic):
    admin = AIOKafkaAdminClient(**COMMON)
    await admin.start()
    await admin.create_topics([NewTopic(topic, 3, 3)])
    await admin.close()
    say("created")


async def produce(topic, codec, *words):
    if codec not in producers:
        producers[codec] = AIOKafkaProducer(**COMMON, acks="all", compression_type=None if codec == "none" else codec)
        await producers[codec].start()

    async def send(word):
        try:
            await producers[codec].send_and_wait(topic, word.encode(), word.encode())
            report(word, None)
        except KafkaError as error:
            report(word, error)

    await asyncio.gather(*map(send, words))


class Listener(ConsumerRebalanceListener):
    def on_partitions_revoked(self, revoked):
        say("owns")

    def on_partitions_assigned(self, assigned):
        say("owns", *(it.partition for it in assigned))


async def consume(topic, group):
    consumer = AIOKafkaConsumer(**COMMON, group_id=group, auto_offset_reset="earliest")
    consumer.subscribe([topic], listener=Listener())
    ended = end_of_input()
    async with consumer:
        while not ended.is_set():
            for records in (await consumer.getmany(timeout_ms=100)).values():
                for record in records:
                    say("record", record.value.decode())


async def transact(topic):
    async with AIOKafkaProducer(**COMMON, transactional_id="payments") as producer:
        for word, end in [(b"dropped", producer.abort_transaction), (b"kept", producer.commit_transaction)]:
            await producer.begin_transaction()
            await producer.send_and_wait(topic, word)
            await end()
    say("done")


async def main():
    by_name = {command.__name__: command for command in (create, produce, consume, transact)}
    while line := await asyncio.to_thread(sys.stdin.readline):
        name, *args = line.split()
        await by_name[name](*args)
    for producer in producers.values():
        await producer.stop()


asyncio.run(main())
