// Records, as tests and the control API have them.

import type { Json } from "./api";

/** A text stands for its UTF-8 bytes. */
export type Data = string | Uint8Array | null;

export interface NewRecord {
  /** Null makes a tombstone. */
  value: Data;
  key?: Data;
  headers?: Record<string, Data> | [string, Data][];
  partition?: number;
  /** In milliseconds since 1970. */
  timestamp?: number;
}

export interface Position {
  partition: number;
  offset: number;
}

export interface StoredRecord extends Position {
  timestamp: number;
  key: Buffer | null;
  value: Buffer | null;
  headers: [string, Buffer | null][];
}

function field(name: string, data: Data): Json {
  return data === null ? { [name]: null } : { [`${name}_base64`]: Buffer.from(data).toString("base64") };
}

function bytes(name: string, found: Json): Buffer | null {
  const binary = found[`${name}_base64`];
  return binary === undefined
    ? found[name] === null
      ? null
      : Buffer.from(found[name])
    : Buffer.from(binary, "base64");
}

export function written(record: NewRecord | string | Uint8Array): Json {
  // Not `instanceof`: under jest, a Buffer is not a Uint8Array of the test's own realm.
  const whole = typeof record === "string" || ArrayBuffer.isView(record) ? { value: record } : record;
  const { value, key = null, headers = [], ...rest }: NewRecord = whole;
  const pairs = Array.isArray(headers) ? headers : Object.entries(headers);
  const listed = pairs.map(([name, data]) => ({ key: name, ...field("value", data) }));
  return { ...rest, ...field("key", key), ...field("value", value), headers: listed };
}

export function stored(found: Json): StoredRecord {
  const { partition, offset, timestamp } = found;
  const headers = found.headers.map((it: Json) => [it.key, bytes("value", it)]);
  return { partition, offset, timestamp, key: bytes("key", found), value: bytes("value", found), headers };
}
