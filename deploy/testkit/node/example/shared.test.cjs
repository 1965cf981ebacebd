// npm install --save-dev ./tercet-0.1.0.tgz jest && npx jest shared.test.cjs

const { afterAll, expect, jest: runner, test } = require("@jest/globals");
const { SharedCluster } = require("tercet");

runner.setTimeout(60_000);
const shared = new SharedCluster({ args: ["--topic=orders"] });
afterAll(() => shared.close());

test.each(["tea", "cake"])("each test finds the topic empty, and then has %s", (order) =>
  shared.use(async (tercet) => {
    expect(await tercet.produce("orders", order)).toEqual([{ partition: 0, offset: 0 }]);
    await tercet.kill("leader:orders-0");
  }),
);
