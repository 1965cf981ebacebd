// The control API.

import { type IncomingMessage, request } from "node:http";
import { text } from "node:stream/consumers";

/** An answer of the control API, whose OpenAPI document describes each. */
// eslint-disable-next-line @typescript-eslint/no-explicit-any
export type Json = Record<string, any>;

/**
 * `3`, `broker-3`, `controller-2`, `controller`, `leader:orders-0`, `follower:orders-0`, `followers:orders-0`,
 * `rack:NAME`, `coordinator:GROUP` or `transaction-coordinator:ID`; or a list of them, as in `"1,2"`.
 */
export type Target = string | number;

/** How long an answer may take, on top of the wait that was asked for. */
export const PATIENCE_MS = 120_000;

/** A failure, in the cluster's own words. */
export class TercetError extends Error {
  override name = "TercetError";

  constructor(
    message: string,
    /** The control API's, such as `unknown_target` or `timed_out`, or else `not_installed` or `unreachable`. */
    readonly kind: string = "failed",
    /** What would have been accepted, when something was unknown. */
    readonly choices: string[] = [],
  ) {
    super(message);
  }
}

function refusal(error: Json): TercetError {
  const events = (error.recent_events ?? []).map((event: Json) => event.text);
  const lines = [error.message, ...(error.last_state ?? []), ...events, error.folded].filter(Boolean);
  return new TercetError(lines.join("\n  "), error.kind, error.choices);
}

/** Options have the control API's names, in camel case. */
function fields(parameters: object): Json {
  const snakeCase = (name: string) => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
  const given = Object.entries(parameters).filter(([, value]) => value !== undefined);
  return Object.fromEntries(given.map(([name, value]) => [snakeCase(name), value]));
}

export class Api {
  /** The address of the control API. */
  readonly controlUrl: string;
  readonly #token?: string;

  protected constructor(ready: Json) {
    this.controlUrl = ready.control;
    this.#token = ready.token;
  }

  /** Any GET of the control API, such as `get("replicas", { topic: "orders" })`. */
  get(route: string, query: object = {}): Promise<Json> {
    const given = fields(query);
    return this.#send("GET", `${route}?${new URLSearchParams(given)}`, "", given.timeout_ms);
  }

  /** Any POST of the control API, such as `post("why", { target: "orders" })`. */
  post(route: string, body: object = {}): Promise<Json> {
    const given = fields(body);
    return this.#send("POST", route, JSON.stringify(given), given.timeout_ms);
  }

  async #send(method: string, path: string, body: string, waitMs = 0): Promise<Json> {
    const headers = {
      "Content-Type": "application/json",
      ...(this.#token && { Authorization: `Bearer ${this.#token}` }),
    };
    // With no agent, no proxy is used, and no idle connection keeps the test's process alive.
    const options = { method, headers, agent: false, timeout: PATIENCE_MS + Math.max(0, waitMs) };
    let status: number, answer: Json;
    try {
      const response = await new Promise<IncomingMessage>((resolve, reject) => {
        const sent = request(`${this.controlUrl}/v1/${path}`, options, resolve).on("error", reject);
        sent.on("timeout", () => sent.destroy(new Error("it took too long"))).end(body);
      });
      [status, answer] = [response.statusCode ?? 0, JSON.parse(await text(response))];
    } catch (cause) {
      throw new TercetError(`the cluster did not answer ${path}: ${cause}`, "unreachable");
    }
    if (status >= 400) throw refusal(answer.error);
    return answer;
  }
}
