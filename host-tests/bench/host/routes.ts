// Measures the CPU time of every route on each host, and of an isolate's first request.

import { computeMedian } from "../rounds.ts";
import { createRow, type Row } from "../row.ts";
import { defineDoorwardWorker, startCluster } from "./cluster.ts";
import { NO_LEASE_CONFIG, withSpin, withWorkerd } from "./hosts.ts";
import { buildBearerHeader, buildToolCall, type HttpRequest, HttpSession, MCP_ERROR_PATTERN } from "./http-session.ts";
import type { ServerProcess } from "./process.ts";
import { prepareRouteRequests } from "./route-requests.ts";

/** The CPU limit for one request on the free plan of Cloudflare Workers. */
const FREE_PLAN_CPU_MS = 10;
const SAMPLE_COUNT = 9;

async function measureCpuMilliseconds(
  process: ServerProcess,
  session: HttpSession,
  request: HttpRequest,
): Promise<number> {
  const sendAndVerify = async () => {
    const { text } = await session.send(request);
    if (MCP_ERROR_PATTERN.test(text)) throw new Error(`${request.path} returned ${text}`);
  };
  return (await process.measureCpuPerOperation(1, sendAndVerify)) / 1000;
}

async function measureRoutes(origin: string, process: ServerProcess, runtime: string): Promise<Row[]> {
  const [session, rows] = [new HttpSession(origin), [] as Row[]];
  const target = runtime === "workerd" ? { max: FREE_PLAN_CPU_MS } : undefined;
  for (const [name, prepareRequest] of Object.entries(await prepareRouteRequests(origin))) {
    const times: number[] = [];
    while (times.length < SAMPLE_COUNT) {
      times.push(await measureCpuMilliseconds(process, session, await prepareRequest()));
    }
    rows.push(
      createRow(
        `${runtime}, ${name}, ms of CPU (the free plan's limit)`,
        computeMedian(times),
        FREE_PLAN_CPU_MS,
        target,
      ),
    );
  }
  return rows;
}

/** Returns a row for each route on workerd, with the free plan's CPU limit as its target. */
export const measureRoutesOnWorkerd = (): Promise<Row[]> => withWorkerd(measureRoutes);
/** Returns a row for each route on Spin, with no target. */
export const measureRoutesOnSpin = (): Promise<Row[]> => withSpin(measureRoutes);

/** Returns a row for each kind of request. Each sample uses a new isolate, whose Durable Objects run in a warm one. */
export async function measureFirstRequest(): Promise<Row[]> {
  const ISOLATE_COUNT = 5;
  const requestBuilders: Record<string, (session: HttpSession, key: string) => HttpRequest> = {
    "/api/me": (_, key) => ({ path: "/api/me", headers: buildBearerHeader(key) }),
    "a tool call": (_, key) => buildToolCall("/api/mcp", key, "project_plan"),
    "the list of keys": (session) => session.buildPageRequest(`${session.consolePath}/keys`),
    "/openapi.json": () => ({ path: "/openapi.json" }),
  };
  const rows: Row[] = [];
  for (const [name, buildRequest] of Object.entries(requestBuilders)) {
    const coldWorkers = Array.from({ length: ISOLATE_COUNT }, (_, index) => [
      `cold${index}`,
      defineDoorwardWorker(NO_LEASE_CONFIG, { storageWorker: "warm", index }),
    ]);
    const { origins, process, stop } = await startCluster<string>({
      warm: defineDoorwardWorker(NO_LEASE_CONFIG),
      ...Object.fromEntries(coldWorkers),
    });
    try {
      const { warm = "", ...coldOrigins } = origins;
      const owner = await HttpSession.createOwner(warm);
      const request = buildRequest(owner, await owner.createKey());
      for (let round = 0; round < 20; round++) await owner.send(request);
      const times: number[] = [];
      for (const origin of Object.values(coldOrigins)) {
        times.push(
          await measureCpuMilliseconds(process, new HttpSession(origin), {
            ...request,
            headers: { ...request.headers, Host: new URL(warm).host },
          }),
        );
      }
      rows.push(
        createRow(
          `an isolate's first request, ${name}, ms of CPU (the free plan's limit)`,
          computeMedian(times),
          FREE_PLAN_CPU_MS,
          {
            max: FREE_PLAN_CPU_MS,
          },
        ),
      );
    } finally {
      await stop();
    }
  }
  return rows;
}
