// The supervisor's process.

import { type ChildProcessWithoutNullStreams, execFile, spawn } from "node:child_process";
import { existsSync } from "node:fs";
import type { Socket } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";

import { type Json, PATIENCE_MS, TercetError } from "./api";

/** The one that TERCET_BIN names, or else the one in this package, or else the one on PATH. */
function binary(): string {
  const packed = join(__dirname, "..", "binaries", `${process.platform}-${process.arch}`, "tercet");
  return process.env.TERCET_BIN || (existsSync(packed) ? packed : "tercet");
}

/** Takes out each `--user`, since anyone on the machine can read a command line. */
function splitUsers(all: string[]): { flags: string[]; users: string[] } {
  const [flags, users, rest]: string[][] = [[], [], [...all]];
  for (let word = rest.shift(); word !== undefined; word = rest.shift()) {
    if (word === "--user") users.push(rest.shift() ?? "");
    else if (word.startsWith("--user=")) users.push(word.slice("--user=".length));
    else flags.push(word);
  }
  return { flags, users };
}

export class Supervisor {
  private constructor(
    readonly ready: Json,
    private readonly child: ChildProcessWithoutNullStreams,
    private readonly ended: Promise<unknown>,
  ) {}

  static async start(args: string[]): Promise<Supervisor> {
    const { flags, users } = splitUsers(args);
    const env = { ...process.env, ...(users.length > 0 && { TERCET_USERS: users.join("\n") }) };
    const child = spawn(binary(), ["up", "--ephemeral", "--json", ...flags], { env });
    const ended = new Promise((resolve) => child.on("close", resolve));
    const errors = text(child.stderr).catch(String);
    const line = await new Promise<string>((resolve, reject) => {
      const advice = "install Tercet as its docs/deployment.md says, or set TERCET_BIN to the binary";
      child.on("error", () => reject(new TercetError(`cannot find ${binary()}: ${advice}`, "not_installed")));
      createInterface(child.stdout).once("line", resolve);
      void ended.then(() => resolve(""));
    });
    const supervisor = new Supervisor(line.startsWith('{"') ? JSON.parse(line) : {}, child, ended);
    if (!supervisor.ready.control) {
      await supervisor.close();
      throw new TercetError(`tercet did not start: ${((await errors) + line).trim()}`);
    }
    // It ends when this process does, so it must not keep that alive.
    for (const handle of [child, child.stdin, child.stdout, child.stderr]) (handle as Socket).unref();
    return supervisor;
  }

  run(args: string[]): Promise<string> {
    return new Promise((resolve, reject) => {
      const done = (failure: Error | null, stdout: string, stderr: string) =>
        failure
          ? reject(new TercetError(`tercet ${args.join(" ")} failed: ${(stderr + stdout).trim()}`))
          : resolve(stdout);
      execFile(binary(), ["--dir", this.ready.dir, ...args], { maxBuffer: Infinity }, done).stdin?.end();
    });
  }

  async close(): Promise<void> {
    // The timer also keeps this process alive meanwhile.
    const timer = setTimeout(() => this.child.kill("SIGKILL"), PATIENCE_MS);
    this.child.stdin.destroy();
    await this.ended;
    clearTimeout(timer);
  }
}
