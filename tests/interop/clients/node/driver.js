// Drives kafkajs.
import process from "node:process";
import { createInterface } from "node:readline";
import kafkajs from "kafkajs";

const [bootstrap, option] = process.argv.slice(2);
const say = (...words) => process.stdout.write(words.join(" ") + "\n");
const toStandardError = ({ log }) => process.stderr.write(JSON.stringify(log) + "\n");
const kafka = new kafkajs.Kafka({
  brokers: bootstrap.split(","),
  ssl: option === "tls",
  sasl: option === "sasl" ? { mechanism: "plain", username: "user", password: "password" } : undefined,
  logCreator: () => toStandardError,
});
const CODECS = { none: kafkajs.CompressionTypes.None, gzip: kafkajs.CompressionTypes.GZIP };
let producer, consumer;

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
    const messages = words.map((word) => ({ key: word, value: word }));
    try {
      await producer.send({ topic, messages, compression: CODECS[codec] });
      words.forEach((word) => say("acked", word));
    } catch (error) {
      words.forEach((word) => say("failed", word, error));
    }
  },

  async consume(topic, groupId) {
    consumer = kafka.consumer({ groupId });
    consumer.on(consumer.events.GROUP_JOIN, ({ payload }) => say("owns", ...(payload.memberAssignment[topic] ?? [])));
    await consumer.connect();
    await consumer.subscribe({ topic, fromBeginning: true });
    await consumer.run({ eachMessage: async ({ message }) => say("record", message.value) });
  },

  async transact() {
    await kafka.producer({ transactionalId: "payments" }).transaction();
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const [name, ...args] = line.split(" ");
  await commands[name](...args);
}
await producer?.disconnect();
await consumer?.disconnect();
process.exit(0);
