// Reads a server process's resource usage from Linux's /proc.

import { existsSync, readdirSync, readFileSync } from "node:fs";

const listThreadPaths = (pid: string) => readdirSync(`/proc/${pid}/task`).map((id) => `/proc/${pid}/task/${id}`);

/** Returns the ids of the child processes of `pid`'s main thread, or an empty list if /proc is unavailable. */
export function listChildPids(pid = String(process.pid)): string[] {
  const path = `/proc/${pid}/task/${pid}/children`;
  return existsSync(path) ? readFileSync(path, "utf8").split(" ").filter(Boolean) : [];
}

/** A process whose CPU time and memory can be measured. */
export class ServerProcess {
  readonly #pid: string | undefined;

  constructor(pid: string | undefined) {
    this.#pid = pid;
  }

  /** Returns the newest child of this process that is not in `existingPids`. */
  static findStartedSince(existingPids: string[]): ServerProcess {
    return new ServerProcess(listChildPids().findLast((pid) => !existingPids.includes(pid)));
  }

  /** The process id. Throws if the process was not found in /proc. */
  get pid(): string {
    if (!this.#pid) throw new Error("measuring a server requires Linux's /proc");
    return this.#pid;
  }

  /** Returns the total user and kernel CPU time of all threads. */
  getCpuMicroseconds(): number {
    const times = listThreadPaths(this.pid).map((thread) =>
      Number.parseInt(readFileSync(`${thread}/schedstat`, "utf8"), 10),
    );
    return times.reduce((sum, time) => sum + time) / 1000;
  }

  /** Runs `action`, which performs `count` operations, and returns the server's CPU microseconds per operation. */
  async measureCpuPerOperation(count: number, action: () => Promise<unknown>): Promise<number> {
    const startCpu = this.getCpuMicroseconds();
    await action();
    return (this.getCpuMicroseconds() - startCpu) / count;
  }

  /** Returns the resident set size (`VmRSS`). */
  getResidentMegabytes(): number {
    return Number(readFileSync(`/proc/${this.pid}/status`, "utf8").match(/VmRSS:\s+(\d+)/)?.[1]) / 1000;
  }
}
