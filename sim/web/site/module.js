// Runs the WebAssembly module, and stands in for the little that it asks of an operating system.

const [SUCCESS, BAD_DESCRIPTOR, NOT_IMPLEMENTED] = [0, 8, 52];
const STDOUT = 1;
/** The clock starts well above zero, so that times before the start can be written. */
const UPTIME_NS = 10n ** 15n;

/** @param {WebAssembly.Module} module @returns {Promise<(request: string) => string>} */
export async function start(module) {
  let input = new Uint8Array();
  const [decoder, output] = [new TextDecoder(), { stdout: "", stderr: "" }];
  /** @param {number} at @param {number} length */
  const bytes = (at, length) => new Uint8Array(memory.buffer, at >>> 0, length);
  /** @param {number} at @param {number} value */
  const store = (at, value) => new DataView(memory.buffer).setUint32(at >>> 0, value, true);
  /** @param {(buffer: Uint8Array, descriptor: number) => number} move */
  const transfer =
    (move) =>
    /** @param {number} descriptor @param {number} vectors @param {number} count @param {number} result */
    (descriptor, vectors, count, result) => {
      const words = new Uint32Array(memory.buffer, vectors >>> 0, 2 * count);
      let moved = 0;
      for (let at = 0; at < words.length; at += 2) moved += move(bytes(words[at] ?? 0, words[at + 1] ?? 0), descriptor);
      store(result, moved);
      return SUCCESS;
    };

  /** @type {Record<string, (...args: any[]) => number>} */
  const system = {
    clock_time_get: (_clock, _precision, result) => {
      const now = UPTIME_NS + BigInt(Math.round(performance.now() * 1e6));
      new DataView(memory.buffer).setBigUint64(result >>> 0, now, true);
      return SUCCESS;
    },
    environ_sizes_get: (count, size) => {
      store(count, 0);
      store(size, 0);
      return SUCCESS;
    },
    environ_get: () => SUCCESS,
    fd_prestat_get: () => BAD_DESCRIPTOR,
    fd_read: transfer((buffer) => {
      const part = input.subarray(0, buffer.length);
      buffer.set(part);
      input = input.subarray(part.length);
      return part.length;
    }),
    fd_write: transfer((buffer, descriptor) => {
      output[descriptor === STDOUT ? "stdout" : "stderr"] += decoder.decode(buffer, { stream: true });
      return buffer.length;
    }),
    random_get: (at, length) => {
      crypto.getRandomValues(bytes(at, length));
      return SUCCESS;
    },
  };
  const wanted = WebAssembly.Module.imports(module).map(({ name }) => [name, system[name] ?? (() => NOT_IMPLEMENTED)]);
  const { exports } = await WebAssembly.instantiate(module, { wasi_snapshot_preview1: Object.fromEntries(wanted) });
  const { memory, answer } = /** @type {{memory: WebAssembly.Memory, answer: () => void}} */ (exports);

  return (request) => {
    [input, output.stdout, output.stderr] = [new TextEncoder().encode(request), "", ""];
    try {
      answer();
    } catch (cause) {
      throw new Error(output.stderr.trim() || String(cause), { cause });
    }
    return output.stdout;
  };
}
