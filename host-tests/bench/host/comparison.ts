// Compares Doorward's CPU time per request with the peer's and the baseline Workers', in one workerd process.

import { sampleInterleaved } from "../rounds.ts";
import { createRow, type Row } from "../row.ts";
import { buildConfig, defineDoorwardWorker, startCluster } from "./cluster.ts";
import { defineBaselineWorker, definePeerWorker, forgeToken, runCodeFlow } from "./competitors.ts";
import { buildBearerHeader, buildToolCall, type HttpRequest, HttpSession, runConcurrently } from "./http-session.ts";
import { generateLoad } from "./load.ts";
import { startUpstream } from "./upstream.ts";

const [WARM_UP_ROUND_COUNT, ROUND_COUNT, REQUEST_COUNT, FLOW_COUNT] = [3, 7, 2000, 100];
const MAX_50_PERCENT_OVERHEAD = { ratio: 1 / 1.5 };

/** Returns the rows for a guarded call, a forged token, the code flow and both kinds of door. */
export async function compareRequestCpu(): Promise<Row[]> {
  const upstream = await startUpstream();
  const { origins, process, stop } = await startCluster({
    ours: defineDoorwardWorker(buildConfig({}, upstream.doorConfig)),
    noLease: defineDoorwardWorker(buildConfig({ lease_ms: 0 })),
    peer: definePeerWorker(),
    empty: defineBaselineWorker(),
    proxy: defineBaselineWorker(upstream.origin),
  });
  try {
    const [doorwardSession, noLeaseSession, peerSession] = [
      await HttpSession.createOwner(origins.ours),
      await HttpSession.createOwner(origins.noLease),
      new HttpSession(origins.peer),
    ];
    const [key, noLeaseKey, peerToken] = [
      await doorwardSession.createKey(),
      await noLeaseSession.createKey(),
      await runCodeFlow(peerSession),
    ];
    const buildGetRequest = (path: string, secret: string, status = 200): HttpRequest => ({
      path,
      headers: buildBearerHeader(secret),
      status,
    });
    const createRequestSampler = (origin: string, request: HttpRequest) => () =>
      process.measureCpuPerOperation(REQUEST_COUNT, () => generateLoad(origin, [request], REQUEST_COUNT));
    const createFlowSampler = (session: HttpSession) => () =>
      process.measureCpuPerOperation(FLOW_COUNT, () => runConcurrently(FLOW_COUNT, 4, () => runCodeFlow(session)));
    const samplers = {
      guarded: createRequestSampler(origins.ours, buildGetRequest("/api/me", key)),
      empty: createRequestSampler(origins.empty, buildGetRequest("/api/me", key)),
      peer: createRequestSampler(origins.peer, buildGetRequest("/api/me", peerToken)),
      noLease: createRequestSampler(origins.noLease, buildGetRequest("/api/me", noLeaseKey)),
      forged: createRequestSampler(origins.ours, buildGetRequest("/api/me", forgeToken(key), 401)),
      peerForged: createRequestSampler(origins.peer, buildGetRequest("/api/me", forgeToken(peerToken), 401)),
      flow: createFlowSampler(doorwardSession),
      peerFlow: createFlowSampler(peerSession),
      http: createRequestSampler(origins.ours, buildGetRequest("/v1/evals", key)),
      proxyHttp: createRequestSampler(origins.proxy, buildGetRequest("/evals", key)),
      mcp: createRequestSampler(origins.ours, buildToolCall("/tools", key, "get_eval", { id: "e1" })),
      proxyMcp: createRequestSampler(origins.proxy, buildToolCall("/mcp", key, "get_eval", { id: "e1" })),
    };
    await sampleInterleaved(WARM_UP_ROUND_COUNT, samplers);
    const cpu = await sampleInterleaved(ROUND_COUNT, samplers);
    return [
      createRow("guarded call, µs of CPU (workers-oauth-provider)", cpu.guarded, cpu.peer, { ratio: 4 }),
      createRow("guarded call, µs of CPU (empty Rust Worker)", cpu.guarded, cpu.empty, MAX_50_PERCENT_OVERHEAD),
      createRow("guarded call with lease_ms = 0, µs of CPU (workers-oauth-provider)", cpu.noLease, cpu.peer, {
        ratio: 2,
      }),
      createRow("forged token, µs of CPU (workers-oauth-provider)", cpu.forged, cpu.peerForged, { ratio: 3 }),
      createRow("register, authorize and token, µs of CPU (workers-oauth-provider)", cpu.flow, cpu.peerFlow, {
        ratio: 2,
      }),
      createRow("HTTP door, µs of CPU (bare Rust proxy)", cpu.http, cpu.proxyHttp, MAX_50_PERCENT_OVERHEAD),
      createRow("MCP door, µs of CPU (bare Rust proxy)", cpu.mcp, cpu.proxyMcp, MAX_50_PERCENT_OVERHEAD),
    ];
  } finally {
    upstream.stop();
    await stop();
  }
}
