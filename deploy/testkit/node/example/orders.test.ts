// npm install --save-dev ./tercet-0.1.0.tgz kafkajs vitest && npx vitest run orders.test.ts

import { Kafka, logLevel } from "kafkajs";
import { withCluster } from "tercet";
import { expect, test } from "vitest";

async function placeOrders(brokers: string[]): Promise<void> {
  const producer = new Kafka({ brokers, logLevel: logLevel.ERROR }).producer();
  await producer.connect();
  await producer.send({ topic: "orders", messages: [{ value: "tea" }, { value: "cake" }] });
  await producer.disconnect();
}

const survive = () =>
  withCluster(async (tercet) => {
    await tercet.createTopic("orders");
    const stall = await tercet.stall("follower:orders-0");
    await stall.during(async () => {
      await placeOrders(tercet.addresses);
      await tercet.waitIsr("orders-0", { without: stall.broker });
    });
    await tercet.waitHealthy();
    expect((await tercet.read("orders")).map((record) => String(record.value))).toEqual(["tea", "cake"]);
    await tercet.check();
  });

test("orders survive a stalled follower", survive, 60_000);
