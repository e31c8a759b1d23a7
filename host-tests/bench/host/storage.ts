// Counts storage round trips and rows written. Unlike local timings, these figures also apply in production.

import { setTimeout as sleep } from "node:timers/promises";
import { computeMedian } from "../rounds.ts";
import { createRow, type Row } from "../row.ts";
import { buildConfig, defineDoorwardWorker, startCluster, type WorkerFactory } from "./cluster.ts";
import { definePeerWorker, forgeToken, runCodeFlow } from "./competitors.ts";
import { buildBearerHeader, buildToolCall, type HttpRequest, HttpSession, runConcurrently } from "./http-session.ts";
import { startUpstream } from "./upstream.ts";

/** The run lasts a full minute, so that it includes one start of a budget window. */
const DURATION_SECONDS = 60;
const CALL_RATES = [1, 100, 1000];
/**
 * Returns the default budget, or twice the traffic if that is more. Less headroom causes smaller quota reservations.
 */
const getBudgetForRate = (rate: number) => Math.max(6000, 2 * DURATION_SECONDS * rate);

interface StorageCounts {
  roundTrips: number;
  read: number;
  written: number;
}

/** Runs `action`, which performs `count` operations, and returns the storage counts per operation. */
async function measureStorageCost(
  session: HttpSession,
  count: number,
  action: () => Promise<unknown>,
): Promise<StorageCounts> {
  const fetchCounts = async (): Promise<StorageCounts> => JSON.parse((await session.send({ path: "/counts" })).text);
  const before = await fetchCounts();
  await action();
  const after = await fetchCounts();
  const getAverage = (name: keyof StorageCounts) => (after[name] - before[name]) / count;
  return { roundTrips: getAverage("roundTrips"), read: getAverage("read"), written: getAverage("written") };
}

const buildMeRequest = (token: string, status = 200): HttpRequest => ({
  path: "/api/me",
  headers: buildBearerHeader(token),
  status,
});

/** Sends `request` `rate` times a second regardless of latency, and returns the counts and the median latency. */
async function measureAtFixedRate(session: HttpSession, request: HttpRequest, rate: number, seconds: number) {
  const latencies: Promise<number>[] = [];
  const timeRequest = async () => {
    const start = performance.now();
    await session.send(request);
    return performance.now() - start;
  };
  const counts = await measureStorageCost(session, rate * seconds, async () => {
    for (const start = performance.now(); latencies.length < rate * seconds; await sleep(1)) {
      while (latencies.length < Math.min(seconds, (performance.now() - start) / 1000) * rate) {
        latencies.push(timeRequest());
      }
    }
    await Promise.all(latencies);
  });
  return { ...counts, latency: computeMedian(await Promise.all(latencies)) };
}

/** Compares storage counts and latency with the peer's at each of `CALL_RATES`, and for the code flow. */
export async function measureCallRates(): Promise<Row[]> {
  const rows: Row[] = [];
  for (const DELAY_MS of [0, 20]) {
    const doorwardWorkers = CALL_RATES.map((rate) => [
      `ours${rate}`,
      defineDoorwardWorker(buildConfig({ reads_per_minute: getBudgetForRate(rate) }), {
        instrumentation: { DELAY_MS },
      }),
    ]);
    const { origins, stop } = await startCluster<string>({
      ...Object.fromEntries(doorwardWorkers),
      peer: definePeerWorker({ DELAY_MS }),
    });
    try {
      const peerSession = new HttpSession(origins.peer ?? "");
      const token = await runCodeFlow(peerSession);
      const measureRate = async (rate: number) => {
        const session = await HttpSession.createOwner(origins[`ours${rate}`] ?? "");
        return {
          rate,
          doorwardCost: await measureAtFixedRate(
            session,
            buildMeRequest(await session.createKey()),
            rate,
            DURATION_SECONDS,
          ),
        };
      };
      for (const { rate, doorwardCost } of await Promise.all(CALL_RATES.map(measureRate))) {
        const peerCost = await measureAtFixedRate(peerSession, buildMeRequest(token), rate, 5);
        const formatRowName = (label: string) =>
          `${rate} calls a second, ${DELAY_MS} ms added to storage: ${label} (workers-oauth-provider)`;
        rows.push(
          createRow(formatRowName("trips for each"), doorwardCost.roundTrips, peerCost.roundTrips),
          createRow(formatRowName("rows written for each"), doorwardCost.written, peerCost.written),
          createRow(formatRowName("median ms"), doorwardCost.latency, peerCost.latency),
        );
      }
      const session = await HttpSession.createOwner(origins.ours1 ?? "");
      const measureCodeFlow = async (targetSession: HttpSession) => {
        const start = performance.now();
        return {
          ...(await measureStorageCost(targetSession, 20, () =>
            runConcurrently(20, 1, () => runCodeFlow(targetSession)),
          )),
          latency: (performance.now() - start) / 20,
        };
      };
      const [doorwardCost, peerCost] = [await measureCodeFlow(session), await measureCodeFlow(peerSession)];
      const formatRowName = (label: string) =>
        `register, authorize and token, ${DELAY_MS} ms added to storage: ${label} (workers-oauth-provider)`;
      rows.push(
        createRow(formatRowName("trips"), doorwardCost.roundTrips, peerCost.roundTrips),
        createRow(formatRowName("rows written"), doorwardCost.written, peerCost.written),
        createRow(formatRowName("ms"), doorwardCost.latency, peerCost.latency),
      );
    } finally {
      await stop();
    }
  }
  return rows;
}

/** Compares round trips with the peer's, and the rows accessed with 100,000 credentials and with 100. */
export async function measureRoundTrips(): Promise<Row[]> {
  const upstream = await startUpstream();
  // Leases are disabled, so that every call reads storage.
  const worker: WorkerFactory = defineDoorwardWorker(buildConfig({ lease_ms: 0 }, upstream.doorConfig), {
    instrumentation: {},
  });
  const { origins, stop } = await startCluster({
    small: worker,
    large: worker,
    peer: definePeerWorker({ DELAY_MS: 0 }),
  });
  const measureRowsAccessed = async (origin: string, multiplier: number) => {
    const session = await HttpSession.createOwner(origin);
    const keys = await runConcurrently(100, 4, await session.createKeyFactory());
    const query = new URLSearchParams({
      organization: session.consolePath.replace("/console/", ""),
      times: `${multiplier}`,
    });
    const storedCount =
      multiplier > 1 ? Number((await session.send({ path: `/multiply?${query}` })).text) : keys.length;
    if (storedCount !== 100 * multiplier) {
      throw new Error(`${storedCount} credentials are stored, expected ${100 * multiplier}`);
    }
    await runCodeFlow(session);
    // The median excludes the extra work of the first call in a budget window.
    const measureOperation = async (action: (key: string) => Promise<unknown>, firstKeyIndex: number) => {
      const samples = await runConcurrently(15, 1, (index) =>
        measureStorageCost(session, 1, () => action(keys[firstKeyIndex + index] ?? "")),
      );
      return {
        rows: computeMedian(samples.map(({ read, written }) => read + written)),
        roundTrips: Math.max(...samples.map(({ roundTrips }) => roundTrips)),
      };
    };
    return {
      "guarded call": await measureOperation((key) => session.send(buildMeRequest(key)), 0),
      "forged token": await measureOperation((key) => session.send(buildMeRequest(forgeToken(key), 401)), 0),
      "HTTP door": await measureOperation(
        (key) => session.send({ path: "/v1/evals", headers: buildBearerHeader(key) }),
        20,
      ),
      "MCP door": await measureOperation((key) => session.send(buildToolCall("/tools", key, "get_eval")), 40),
      "register, authorize and token": await measureOperation(() => runCodeFlow(session), 0),
    };
  };
  try {
    const [small, large] = [
      await measureRowsAccessed(origins.small, 1),
      await measureRowsAccessed(origins.large, 1000),
    ];
    const peerSession = new HttpSession(origins.peer);
    const token = await runCodeFlow(peerSession);
    const countPeerRoundTrips = async (request: HttpRequest) =>
      (await measureStorageCost(peerSession, 1, () => peerSession.send(request))).roundTrips;
    return [
      createRow(
        "guarded call with lease_ms = 0, trips (workers-oauth-provider)",
        small["guarded call"].roundTrips,
        await countPeerRoundTrips(buildMeRequest(token)),
        { max: 1 },
      ),
      createRow(
        "forged token, trips (workers-oauth-provider)",
        small["forged token"].roundTrips,
        await countPeerRoundTrips(buildMeRequest(forgeToken(token), 401)),
        { max: 0 },
      ),
      ...(Object.keys(small) as (keyof typeof small)[]).map((name) =>
        createRow(`${name} among 100,000 credentials, rows touched (among 100)`, large[name].rows, small[name].rows, {
          max: small[name].rows,
        }),
      ),
    ];
  } finally {
    upstream.stop();
    await stop();
  }
}

/** Measures how many calls of the default budget are allowed before every instance returns 429. */
export async function measureUsableBudget(): Promise<Row[]> {
  const [BUDGET, INSTANCE_COUNT] = [6000, 8];
  const config = buildConfig({ reads_per_minute: BUDGET });
  const otherWorkers = Array.from({ length: INSTANCE_COUNT - 1 }, (_, index) => [
    `other${index}`,
    defineDoorwardWorker(config, { storageWorker: "first" }),
  ]);
  const { origins, stop } = await startCluster<string>({
    first: defineDoorwardWorker(config),
    ...Object.fromEntries(otherWorkers),
  });
  const sessions = Object.values(origins).map((origin) => new HttpSession(origin));
  const measureAllowedCalls = async (label: string, quotas: number[]) => {
    const key = await (await HttpSession.createOwner(origins.first ?? "")).createKey();
    if (Date.now() % 60_000 > 50_000) await sleep(60_100 - (Date.now() % 60_000));
    let allowedCount = 0;
    const exhaustBudget = async (session: HttpSession, index: number) => {
      for (let remaining = quotas[index] ?? 0; remaining > 0; remaining--) {
        const { status } = await session.sendUnchecked(buildMeRequest(key));
        if (status === 429) return;
        if (status !== 200) throw new Error(`/api/me returned ${status}, expected 200 or 429`);
        allowedCount++;
      }
    };
    await Promise.all(sessions.map(exhaustBudget));
    if (quotas.length === 1 && allowedCount !== BUDGET) {
      throw new Error(`one instance allowed ${allowedCount} calls, expected ${BUDGET}`);
    }
    return createRow(`${label}: calls allowed (the budget)`, allowedCount, BUDGET, { max: BUDGET });
  };
  try {
    const unlimited = Number.POSITIVE_INFINITY;
    return [
      await measureAllowedCalls("one instance", [unlimited]),
      await measureAllowedCalls("8 busy instances", Array(INSTANCE_COUNT).fill(unlimited)),
      await measureAllowedCalls("one busy instance, and 7 that stop after 400 calls", [
        unlimited,
        ...Array(INSTANCE_COUNT - 1).fill(400),
      ]),
    ];
  } finally {
    await stop();
  }
}
