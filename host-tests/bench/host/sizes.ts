// Measures the cost of a request near its size limit, compared with a request a tenth of that size.

import { sampleInterleaved } from "../rounds.ts";
import { createRow, type Row } from "../row.ts";
import { buildConfig, defineMemoryProbeWorker, startCluster } from "./cluster.ts";
import {
  buildBearerHeader,
  buildFormRequest,
  buildJsonRequest,
  buildToolCall,
  extractMatch,
  type HttpRequest,
  HttpSession,
  runConcurrently,
} from "./http-session.ts";
import { createPageUpsertFactory, prepareAuthorizationRequests } from "./route-requests.ts";
import { startUpstream } from "./upstream.ts";

const WORKSPACE_PATH = "/api/projects/default/workspace";
const [WARM_UP_ROUND_COUNT, ROUND_COUNT] = [3, 7];
/** The maximum cost ratio that counts as linear for a tenfold input. */
const MAX_COST_RATIO = 15;

interface SizeCase {
  /** The large input size, in the unit that the case's name gives. */
  size: number;
  /** The number of requests that one sample averages. */
  requestsPerSample: number;
  /** A pattern that the response body must match. */
  expectedBody: RegExp;
  /** Performs the unmeasured setup, and returns the request to measure. */
  prepareRequest(size: number, token: string, session: HttpSession): HttpRequest | Promise<HttpRequest>;
}

function buildSizeCases(): Record<string, SizeCase> {
  const buildPageUpserts = createPageUpsertFactory();
  const buildOperations = (count: number) => buildPageUpserts(0, count, `n${crypto.randomUUID()}-`);
  const buildStageRequest = (count: number, token: string) =>
    buildToolCall("/mcp", token, "stage", { operations: buildOperations(count) });
  const buildArray = <T>(length: number, buildItem: (index: number) => T) =>
    Array.from({ length }, (_, index) => buildItem(index));
  const buildFields = (count: number) => Object.fromEntries(buildArray(count, (index) => [`x-${index}`, "value"]));
  const stagedDefaults = { requestsPerSample: 1, expectedBody: /review_url/ };
  const rejectedDefaults = { requestsPerSample: 2, expectedBody: /unknown field/ };
  return {
    "fields of a form": {
      size: 4500,
      requestsPerSample: 20,
      expectedBody: /grant_type/,
      prepareRequest: (size) => ({ ...buildFormRequest("/oauth/token", buildFields(size)), status: 400 }),
    },
    "redirect URIs of 2,000 characters": {
      size: 20,
      requestsPerSample: 20,
      expectedBody: /client_id/,
      prepareRequest: (size) =>
        buildJsonRequest("/oauth/register", {
          redirect_uris: buildArray(size, (index) => `http://127.0.0.1/${index}`.padEnd(2000, "a")),
        }),
    },
    "headers at an HTTP door": {
      size: 240,
      requestsPerSample: 50,
      expectedBody: /"result"/,
      prepareRequest: (size, token) => ({
        path: "/v1/evals",
        headers: { ...buildFields(size), ...buildBearerHeader(token) },
      }),
    },
    "KB of arguments at an MCP door": {
      size: 4000,
      requestsPerSample: 3,
      expectedBody: /"result"/,
      prepareRequest: (size, token) =>
        buildToolCall("/tools", token, "get_rows", { rows: buildArray(size * 10, () => ["a".repeat(95)]) }),
    },
    "gate cases": {
      size: 100,
      requestsPerSample: 20,
      expectedBody: /decisions/,
      prepareRequest: (size, token) => {
        const cases = Array(size).fill({ role: "member", scope: "eval:write" });
        return buildJsonRequest("/api/doorward/gate", { organization: "org_1", cases }, buildBearerHeader(token));
      },
    },
    "pages staged": { ...stagedDefaults, size: 500, prepareRequest: buildStageRequest },
    "pages imported": {
      ...stagedDefaults,
      size: 500,
      prepareRequest: (size, token) => {
        const assets = buildOperations(size).map((page) => ({ ...page, op: undefined, base_version: undefined }));
        return buildJsonRequest(`${WORKSPACE_PATH}/import`, { assets }, buildBearerHeader(token));
      },
    },
    "pages merged": {
      size: 500,
      requestsPerSample: 1,
      expectedBody: /^$/,
      async prepareRequest(size, token, session) {
        const reviewUrl = extractMatch(
          (await session.send(buildStageRequest(size, token))).text,
          /"review_url":"(.*?)"/,
        );
        return (await session.loadForm(reviewUrl))({ decision: "merge" });
      },
    },
    "tiny objects in a workspace call": {
      ...rejectedDefaults,
      size: 32_000,
      prepareRequest: (size, token) => buildToolCall("/mcp", token, "search", { extra: Array(size).fill({ "": 0 }) }),
    },
    "numbers in a workspace call": {
      ...rejectedDefaults,
      size: 299_000,
      prepareRequest: (size, token) => buildToolCall("/mcp", token, "search", { extra: Array(size).fill(0) }),
    },
  };
}

async function measureSizeCase(
  name: string,
  { size, requestsPerSample, expectedBody, prepareRequest }: SizeCase,
  doorConfig: string,
): Promise<Row[]> {
  const worker = defineMemoryProbeWorker(buildConfig({}, doorConfig));
  const { origins, process, stop } = await startCluster({ small: worker, large: worker });
  const prepareVariant = async (origin: string, size: number) => {
    const session = await HttpSession.createOwner(origin);
    const { sessionToken: token } = await prepareAuthorizationRequests(session);
    const getMemoryMegabytes = async () => Number((await session.send({ path: "/memory" })).text) / 1e6;
    const initialMemory = await getMemoryMegabytes();
    const measureCpu = async () => {
      const request = await prepareRequest(size, token, session);
      const sendAndVerify = async () => extractMatch((await session.send(request)).text, expectedBody);
      return (
        (await process.measureCpuPerOperation(requestsPerSample, () =>
          runConcurrently(requestsPerSample, 1, sendAndVerify),
        )) / 1000
      );
    };
    await runConcurrently(WARM_UP_ROUND_COUNT, 1, measureCpu);
    return { measureCpu, getMemoryGrowth: async () => (await getMemoryMegabytes()) - initialMemory };
  };
  try {
    const [small, large] = [await prepareVariant(origins.small, size / 10), await prepareVariant(origins.large, size)];
    const cpu = await sampleInterleaved(ROUND_COUNT, { small: small.measureCpu, large: large.measureCpu });
    const [smallGrowth, largeGrowth] = [await small.getMemoryGrowth(), await large.getMemoryGrowth()];
    return [
      createRow(`${size} ${name}, ms of CPU (a tenth)`, cpu.large, cpu.small, {
        max: Math.ceil(cpu.small * MAX_COST_RATIO),
      }),
      // The 0.2 MB allows for the growth that fits in memory that was already free.
      createRow(`${size} ${name}, MB more memory (a tenth)`, largeGrowth, smallGrowth, {
        max: Math.ceil((smallGrowth + 0.2) * MAX_COST_RATIO),
      }),
    ];
  } finally {
    await stop();
  }
}

/** Returns a CPU row and a memory row for each size case. */
export async function measureRequestSizes(): Promise<Row[]> {
  const upstream = await startUpstream();
  const rows: Row[] = [];
  try {
    for (const [name, sizeCase] of Object.entries(buildSizeCases())) {
      rows.push(...(await measureSizeCase(name, sizeCase, upstream.doorConfig)));
    }
    return rows;
  } finally {
    upstream.stop();
  }
}
