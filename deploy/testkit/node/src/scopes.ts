// A cluster for the length of a test, whatever runs the tests.

import { Cluster, type ClusterOptions } from "./cluster";

type Body<T> = (tercet: Cluster) => T | Promise<T>;

/** vitest skips a running test by throwing. */
function isFailure(thrown: unknown): boolean {
  return (thrown as { code?: unknown } | undefined)?.code !== "VITEST_PENDING";
}

/** Runs `body` with a cluster of its own. If that fails, the recent events are printed and the data is kept. */
export function withCluster<T>(body: Body<T>): Promise<T>;
export function withCluster<T>(options: ClusterOptions, body: Body<T>): Promise<T>;
export async function withCluster<T>(...args: [Body<T>] | [ClusterOptions, Body<T>]): Promise<T> {
  const [options, body] = args.length === 1 ? [{}, args[0]] : args;
  const cluster = await Cluster.start(options);
  try {
    return await body(cluster);
  } catch (thrown) {
    if (isFailure(thrown)) console.error(await cluster.postMortem());
    throw thrown;
  } finally {
    await cluster.close();
  }
}

/** One cluster for many tests. It starts when it is first used, and each finds it as it began, on the same ports. */
export class SharedCluster {
  readonly #options: ClusterOptions;
  #cluster?: Cluster;
  #turn: Promise<unknown> = Promise.resolve();

  constructor(options: ClusterOptions = {}) {
    this.#options = options;
  }

  /** Runs `body`, and resets the cluster. Concurrent tests take turns. After a failure the recent events are printed. */
  use<T>(body: Body<T>): Promise<T> {
    const used = this.#turn.then(() => this.#use(body));
    this.#turn = used.catch(() => {});
    return used;
  }

  /** Ends the cluster now, even under a test that has timed out. The next use starts another. */
  async close(): Promise<void> {
    const cluster = this.#cluster;
    this.#cluster = undefined;
    await cluster?.close();
  }

  async #use<T>(body: Body<T>): Promise<T> {
    const cluster = (this.#cluster ??= await Cluster.start(this.#options));
    try {
      return await body(cluster);
    } catch (thrown) {
      if (isFailure(thrown)) console.error(await cluster.recentEvents());
      throw thrown;
    } finally {
      await cluster.reset().catch(async (failure) => {
        console.error(`The shared cluster could not be reset, so the next test gets a new one: ${failure}`);
        await this.close();
      });
    }
  }
}
