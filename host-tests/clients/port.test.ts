import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:net";
import { test } from "node:test";
import { reserveFreePort } from "./port.ts";
import { startProgram } from "./subprocess.ts";

/** Starts a process that reserves `preferredPort`, or the next free port, and keeps running. */
async function startPortHolder(t, preferredPort = "") {
  const script = `const { reserveFreePort } = await import("${import.meta.resolve("./port.ts")}");
    console.log("port " + await reserveFreePort(${preferredPort}));
    setTimeout(() => {}, 60_000);`;
  const { pid, match, exited, stop } = await startProgram(process.execPath, ["-e", script], {}, /port (\d+)\n/);
  t.after(stop);
  return { pid, exited, port: Number(match[1]) };
}

test("reserved port is unavailable to other processes while nothing listens on it", async (t) => {
  const port = await reserveFreePort();
  assert.notEqual((await startPortHolder(t, port)).port, port);
});

test("port with a listener is skipped after its reserving process dies", async (t) => {
  const { pid, port, exited } = await startPortHolder(t);
  const orphan = createServer().listen(port, "127.0.0.1");
  t.after(() => orphan.close());
  await once(orphan, "listening");
  process.kill(pid, "SIGKILL");
  await exited;
  assert.notEqual(await reserveFreePort(port), port);
});
