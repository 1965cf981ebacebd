// Drives kafkajs.
import { readFileSync } from "node:fs";
import process from "node:process";
import { createInterface } from "node:readline";
import kafkajs from "kafkajs";

const [bootstrap] = process.argv.slice(2);
const say = (...words) => process.stdout.write(words.join(" ") + "\n");
const toStandardError = ({ log }) => process.stderr.write(JSON.stringify(log) + "\n");
const { env } = process;
const read = (path) => path && readFileSync(path);
const kafka = new kafkajs.Kafka({
  brokers: bootstrap.split(","),
  ssl: env.KAFKA_SECURITY_PROTOCOL?.endsWith("SSL") && {
    ca: read(env.KAFKA_SSL_CA_LOCATION),
    cert: read(env.KAFKA_SSL_CERTIFICATE_LOCATION),
    key: read(env.KAFKA_SSL_KEY_LOCATION),
  },
  sasl: env.KAFKA_SASL_MECHANISM && {
    mechanism: env.KAFKA_SASL_MECHANISM.toLowerCase(),
    username: env.KAFKA_SASL_USERNAME,
    password: env.KAFKA_SASL_PASSWORD,
    oauthBearerProvider: async () => ({ value: env.BEARER_TOKEN }),
  },
  logCreator: () => toStandardError,
});
const CODECS = { none: kafkajs.CompressionTypes.None, gzip: kafkajs.CompressionTypes.GZIP };
let producer, consumer;

function fail(error) {
  process.stderr.write(`${error}\n`);
  process.exit(1);
}

const commands = {
  async create(topic) {
    const admin = kafka.admin();
    await admin.connect();
    await admin.createTopics({ topics: [{ topic, numPartitions: 3, replicationFactor: 3 }] });
    await admin.disconnect();
    say("created");
  },

  async produce(topic, codec, ...words) {
    if (!producer) {
      producer = kafka.producer();
      await producer.connect();
    }
    // One record to a send. A retry skips each broker that has answered, even if it has since taken over a partition.
    const send = (word) => producer.send({ topic, messages: [{ key: word, value: word }], compression: CODECS[codec] });
    for (const [index, { status, reason }] of (await Promise.allSettled(words.map(send))).entries()) {
      if (status === "fulfilled") say("acked", words[index]);
      else say("failed", words[index], reason);
    }
  },

  async consume(topic, groupId) {
    consumer = kafka.consumer({ groupId });
    consumer.on(consumer.events.GROUP_JOIN, ({ payload }) => say("owns", ...(payload.memberAssignment[topic] ?? [])));
    await consumer.connect();
    await consumer.subscribe({ topic, fromBeginning: true });
    await consumer.run({ eachMessage: async ({ message }) => say("record", message.value) });
  },

  async copy(from, to, groupId) {
    producer = kafka.producer({ transactionalId: groupId, maxInFlightRequests: 1 });
    await producer.connect();
    // The first transaction fences an earlier instance, which must come before its offsets are read.
    let transaction = await producer.transaction();
    consumer = kafka.consumer({ groupId });
    // kafkajs does not ask for stable offsets, so only a new start may read them again.
    let hasJoined = false;
    consumer.on(consumer.events.GROUP_JOIN, () => (hasJoined = hasJoined ? fail("it had to join again") : true));
    consumer.on(consumer.events.CRASH, ({ payload }) => fail(payload.error));
    await consumer.connect();
    await consumer.subscribe({ topic: from, fromBeginning: true });
    const copyBatch = async ({ partition, messages }) => {
      await transaction.send({ topic: to, messages: messages.map(({ key, value }) => ({ key, value })) });
      const partitions = [{ partition, offset: String(Number(messages.at(-1).offset) + 1) }];
      await transaction.sendOffsets({ consumerGroupId: groupId, topics: [{ topic: from, partitions }] });
      await transaction.commit();
      say("copied", messages.length);
      transaction = await producer.transaction();
    };
    await consumer.run({ autoCommit: false, eachBatch: ({ batch }) => copyBatch(batch).catch(fail) });
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const [name, ...args] = line.split(" ");
  await commands[name](...args);
}
await producer?.disconnect();
await consumer?.disconnect();
process.exit(0);
