// Allocates loopback ports for servers that need their port before they start. tests/host/port.rs uses the same range
// and the same lock.

import { randomInt } from "node:crypto";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { createServer } from "node:net";

/** The range is above every port that fetch and Chromium block, and below the kernel's ephemeral ports. */
const [FIRST_PORT, PORT_COUNT] = [20_000, 10_000];

/** Returns the first free port from `start`. No other test can reserve it until this process exits. */
export async function reserveFreePort(start = FIRST_PORT + randomInt(PORT_COUNT)): Promise<number> {
  for (let offset = 0; offset < PORT_COUNT; offset++) {
    const port = FIRST_PORT + ((start - FIRST_PORT + offset) % PORT_COUNT);
    if (await tryReservePort(port)) return port;
  }
  throw new Error(`no port from ${FIRST_PORT} to ${FIRST_PORT + PORT_COUNT - 1} is free`);
}

/** Locks `port` by binding the UDP port of the same number, which the kernel releases when this process exits. */
async function tryReservePort(port: number): Promise<boolean> {
  const lock = createSocket("udp4").unref();
  try {
    await once(lock.bind(port, "127.0.0.1"), "listening");
    const probe = createServer().listen(port, "127.0.0.1");
    await once(probe, "listening");
    await once(probe.close(), "close");
    return true;
  } catch (error) {
    lock.close();
    if ((error as NodeJS.ErrnoException).code === "EADDRINUSE") return false;
    throw error;
  }
}
