// A producer for `chaos` to judge. KafkaJS stamps a record again on each retry.
import process from "node:process";
import { setTimeout } from "node:timers/promises";
import kafkajs from "kafkajs";

const kafka = new kafkajs.Kafka({ brokers: process.env.KAFKA_BOOTSTRAP_SERVERS.split(",") });
const producer = kafka.producer(process.argv[2] === "idempotent" ? { idempotent: true, maxInFlightRequests: 1 } : {});
await producer.connect();
for (let number = 0; ; number++) {
  await producer.send({ topic: "out", messages: [{ value: String(number) }] });
  await setTimeout(20);
}
