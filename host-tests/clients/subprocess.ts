// Runs child processes for tests.

import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { promisify } from "node:util";

/** The absolute path of the repository's root directory. */
export const ROOT = resolve(import.meta.dirname, "../..");
const TIMEOUT_MS = 60_000;

/** Returns a minimal environment, so that the developer's proxies and credentials do not reach the program. */
function buildEnvironment(variables) {
  return { PATH: process.env.PATH, HOME: process.env.HOME, no_proxy: "*", ...variables };
}

const temporaryDirectories = [];
process.on("exit", () => {
  for (const directory of temporaryDirectories) rmSync(directory, { recursive: true, force: true, maxRetries: 3 });
});

/** Creates an empty directory that is removed when this process exits. */
export function createTemporaryDirectory() {
  const directory = mkdtempSync(join(tmpdir(), "doorward-"));
  temporaryDirectories.push(directory);
  return directory;
}

/** Runs `program` to completion. Resolves with `{ stdout, stderr }`, or rejects if it fails or times out. */
export function runProgram(program, args, variables = {}) {
  return promisify(execFile)(program, args, { env: buildEnvironment(variables), timeout: TIMEOUT_MS });
}

/**
 * Starts `program`, and resolves when its output matches `readyPattern`. The program keeps running. Both `exited` and
 * `stop()` resolve with `{ status, output }`.
 */
export async function startProgram(program, args, variables, readyPattern) {
  const child = spawn(program, args, { env: buildEnvironment(variables), stdio: ["ignore", "pipe", "pipe"] });
  const kill = () => child.kill();
  process.on("exit", kill);
  child.on("close", () => process.off("exit", kill));
  let output = "";
  const exited = once(child, "close").then(([status]) => ({ status, output }));
  const startupTimer = setTimeout(kill, TIMEOUT_MS);
  const match = await new Promise((resolve, reject) => {
    for (const stream of [child.stdout, child.stderr]) {
      stream.setEncoding("utf8").on("data", (text) => {
        output += text;
        if (readyPattern.test(output)) resolve(output.match(readyPattern));
      });
    }
    exited.then(
      () => reject(new Error(`${program} ${args.join(" ")} exited without printing ${readyPattern}:\n${output}`)),
      reject,
    );
  }).finally(() => clearTimeout(startupTimer));
  const stop = () => {
    child.kill();
    return exited;
  };
  return { pid: child.pid, match, exited, stop };
}
