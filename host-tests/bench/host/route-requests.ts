// Builds a request for each endpoint, tool and page, with small and large inputs.

import { loadSamplePages } from "../workspace/pages.ts";
import { ROOT } from "./cluster.ts";
import { runCodeFlow } from "./competitors.ts";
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

/** Performs the unmeasured setup, and returns the request to measure. */
export type RequestFactory = () => HttpRequest | Promise<HttpRequest>;

const WORKSPACE_PATH = "/api/projects/default/workspace";
const LINK_PATH = "/api/doorward/projects/default/link";
const CLIENT = { client_id: "doorward-agent" };

const buildRpcMessage = (method: string, params: object = {}) => ({ jsonrpc: "2.0", id: 1, method, params });

/** Returns factories for the steps of each pending-authorization flow, and the token of an approved device grant. */
export async function prepareAuthorizationRequests(
  session: HttpSession,
): Promise<{ factories: Record<string, RequestFactory>; sessionToken: string }> {
  const fetchJson = async (request: HttpRequest) => JSON.parse((await session.send(request)).text);
  const buildCodeEntry = (user_code: string, attemptToken = ""): HttpRequest =>
    buildFormRequest("/agent/setup", { user_code, claim_attempt_token: attemptToken }, { Cookie: session.cookie });
  const consentFields = { decision: "approve", organization: session.consolePath.replace("/console/", "") };
  const deviceRequest = buildFormRequest("/oauth/device/authorization", {
    ...CLIENT,
    scope: "admin:keys repo:link context:assets eval:read agent:read agent:execute",
  });
  const email = extractMatch((await session.send(session.buildPageRequest("/console"))).text, /[\w-]+@example\.com/);
  const identityRequest = buildJsonRequest("/oauth/identity", { type: "service_auth", login_hint: email });
  const handoffRequest = buildJsonRequest("/api/agent-setup/start", {});
  const prepareDeviceRedemption = async () => {
    const { user_code, device_code } = await fetchJson(deviceRequest);
    await session.submitForm(buildCodeEntry(user_code), consentFields);
    return buildFormRequest("/oauth/token", {
      ...CLIENT,
      grant_type: "urn:ietf:params:oauth:grant-type:device_code",
      device_code,
    });
  };
  const prepareServiceAuthRedemption = async () => {
    const { claim, claim_token } = await fetchJson(identityRequest);
    await session.submitForm(
      buildCodeEntry(claim.user_code, extractMatch(claim.verification_uri, /dw_link_.*/)),
      consentFields,
    );
    return buildFormRequest("/oauth/token", { grant_type: "urn:workos:agent-auth:grant-type:claim", claim_token });
  };
  const { identity_assertion: assertion } = await fetchJson(await prepareServiceAuthRedemption());
  const factories: Record<string, RequestFactory> = {
    "start the device grant": () => deviceRequest,
    "start a handoff": () => handoffRequest,
    "start service_auth": () => identityRequest,
    "renew a user code": async () =>
      buildJsonRequest("/oauth/claim", { claim_token: (await fetchJson(identityRequest)).claim_token, email }),
    "poll a handoff": async () =>
      buildJsonRequest("/api/agent-setup/poll", { device_code: (await fetchJson(handoffRequest)).device_code }),
    "enter a code": async () => buildCodeEntry((await fetchJson(deviceRequest)).user_code),
    "approve a pending authorization": async () =>
      (await session.loadForm(buildCodeEntry((await fetchJson(deviceRequest)).user_code)))(consentFields),
    "redeem a device grant": prepareDeviceRedemption,
    "redeem service_auth, which signs": prepareServiceAuthRedemption,
    "exchange an assertion, which verifies": () =>
      buildFormRequest("/oauth/token", { grant_type: "urn:ietf:params:oauth:grant-type:jwt-bearer", assertion }),
  };
  return { factories, sessionToken: String((await fetchJson(await prepareDeviceRedemption())).access_token) };
}

/** Returns a function that builds upsert operations for `count` of 1,000 sample pages, from `startIndex`. */
export function createPageUpsertFactory(): (startIndex: number, count: number, idPrefix: string) => object[] {
  const pages = loadSamplePages(ROOT, 1000);
  return (startIndex, count, idPrefix) =>
    pages.slice(startIndex, startIndex + count).map((page, index) => ({
      op: "upsert_asset",
      asset_id: `${idPrefix}${startIndex + index}`,
      asset_type: "knowledge_page",
      base_version: 0,
      content: { ...page, owner: "docs", last_updated: "2027-01-01T00:00:00Z", last_updated_by: "human" },
    }));
}

async function prepareWorkspaceRequests(session: HttpSession, token: string): Promise<Record<string, RequestFactory>> {
  const buildPageUpserts = createPageUpsertFactory();
  const buildStageRequest = (count: number, startIndex = 0, idPrefix = `n${crypto.randomUUID()}-`) =>
    buildToolCall("/mcp", token, "stage", { operations: buildPageUpserts(startIndex, count, idPrefix) });
  const stageForReview = async (request: HttpRequest) =>
    extractMatch((await session.send(request)).text, /"review_url":"(.*?)"/);
  const prepareMerge = async (request: HttpRequest) =>
    (await session.loadForm(await stageForReview(request)))({ decision: "merge" });
  for (const startIndex of [0, 500]) await session.send(await prepareMerge(buildStageRequest(500, startIndex, "p")));
  const workspacePagePath = `${session.consolePath}/projects/default/workspace`;
  const createGetFactory = (path: string) => () => ({ path: WORKSPACE_PATH + path, headers: buildBearerHeader(token) });
  const exportPart = JSON.parse((await session.send(createGetFactory("/export")())).text);
  await session.submitForm(session.consolePath, { name: "copy" });
  const copyKeyResponse = await session.submitForm(`${session.consolePath}/keys/new`, {
    name: "Copy",
    project: "copy",
    "scopes[]": "context:assets",
    days: "1",
  });
  return {
    "workspace: tools/list": () => buildJsonRequest("/mcp", buildRpcMessage("tools/list"), buildBearerHeader(token)),
    "workspace: search": () => buildToolCall("/mcp", token, "search", { query: "how do I set the default timeout" }),
    "workspace: read": () => buildToolCall("/mcp", token, "read", { asset_id: "p7" }),
    "workspace: list": () => buildToolCall("/mcp", token, "list"),
    "workspace: changes": () => buildToolCall("/mcp", token, "changes"),
    "workspace: stage 1 page": () => buildStageRequest(1),
    "workspace: stage 500 pages": () => buildStageRequest(500),
    "workspace: export a part": createGetFactory("/export"),
    "workspace: import a part": () =>
      buildJsonRequest(
        "/api/projects/copy/workspace/import",
        exportPart,
        buildBearerHeader(extractMatch(copyKeyResponse.text, /dw_key_[\w-]+/)),
      ),
    "page: workspace": () => session.buildPageRequest(workspacePagePath),
    "page: asset": () => session.buildPageRequest(`${workspacePagePath}/assets/p7`),
    "page: change requests": () => session.buildPageRequest(`${workspacePagePath}/changes`),
    "page: review 1 page": async () => session.buildPageRequest(await stageForReview(buildStageRequest(1))),
    "page: review 500 pages": async () => session.buildPageRequest(await stageForReview(buildStageRequest(500))),
    "merge 1 page": () => prepareMerge(buildStageRequest(1)),
    "merge 500 pages": () => prepareMerge(buildStageRequest(500)),
  };
}

/** Populates a new organization at `origin`, and returns a request factory for each row of the routes benchmark. */
export async function prepareRouteRequests(origin: string): Promise<Record<string, RequestFactory>> {
  const session = await HttpSession.createOwner(origin);
  const { factories, sessionToken } = await prepareAuthorizationRequests(session);
  const [createKey, authHeader] = [await session.createKeyFactory(), buildBearerHeader(sessionToken)];
  await runConcurrently(300, 4, () => runCodeFlow(session));
  await runConcurrently(30, 4, () => session.addMember("member"));
  const createKeyId = async () =>
    JSON.parse((await session.send({ path: "/api/me", headers: buildBearerHeader(await createKey()) })).text).credential
      .id;
  const buildGetEntry = (path: string, headers = {}) => [path, () => ({ path, headers })];
  const buildPageEntry = (suffix: string) => [
    `page: /console/…${suffix}`,
    () => session.buildPageRequest(session.consolePath + suffix),
  ];
  const buildCases = (count: number) => Array(count).fill({ role: "member", scope: "eval:write" });
  const createEvaluationFactory = (count: number) => () =>
    buildJsonRequest(
      "/api/a2a",
      buildRpcMessage("message/send", {
        message: { role: "user", messageId: "m", parts: [{ kind: "data", data: { cases: buildCases(count) } }] },
      }),
      authHeader,
    );
  const publicPaths = [
    "/",
    "/auth/sign-in",
    "/auth.md",
    "/openapi.json",
    "/.well-known/jwks.json",
    "/.well-known/agent-card.json",
    "/.well-known/oauth-authorization-server",
    "/.well-known/oauth-protected-resource/mcp",
  ];
  const consolePaths = [
    "",
    "/projects/default",
    "/members",
    "/invitations",
    "/keys",
    "/keys/new",
    "/audit",
    "/audit.csv",
    "/audit.jsonl",
    "/settings",
  ];
  return {
    ...Object.fromEntries([
      ...publicPaths.map((path) => buildGetEntry(path)),
      buildGetEntry("/api/me", authHeader),
      buildGetEntry("/api/admin/keys", authHeader),
      ...consolePaths.map(buildPageEntry),
    ]),
    ...factories,
    "page: /console": () => session.buildPageRequest("/console"),
    "page: /console/account": () => session.buildPageRequest("/console/account"),
    "sign in locally": () => buildFormRequest("/auth/sign-in", { email: `${crypto.randomUUID()}@example.com` }),
    invite: async () =>
      (await session.loadForm(`${session.consolePath}/invitations`))({
        email: `${crypto.randomUUID()}@example.com`,
        role: "viewer",
      }),
    "create a key": async () =>
      (await session.loadForm(`${session.consolePath}/keys/new`))({
        name: "Key",
        project: "default",
        "scopes[]": "eval:read",
        days: "1",
      }),
    "register a client": () => buildJsonRequest("/oauth/register", { redirect_uris: ["http://127.0.0.1/callback"] }),
    "revoke a token": async () => buildFormRequest("/oauth/revoke", { token: await createKey() }),
    "revoke by id": async () => ({
      path: `/api/admin/keys/${await createKeyId()}`,
      method: "DELETE",
      headers: authHeader,
    }),
    "link a repository": () =>
      buildJsonRequest(
        LINK_PATH,
        { repository: "example.com/acme/shop", root: ".", commit: "a".repeat(40) },
        authHeader,
      ),
    "gate 100 cases": () =>
      buildJsonRequest("/api/doorward/gate", { organization: "org_1", cases: buildCases(100) }, authHeader),
    project_plan: () => buildToolCall("/api/mcp", sessionToken, "project_plan"),
    "docs: search": () =>
      buildJsonRequest(
        "/api/mcp/docs",
        buildRpcMessage("tools/call", { name: "search", arguments: { query: "how do I revoke a key" } }),
      ),
    "docs: read": () =>
      buildJsonRequest(
        "/api/mcp/docs",
        buildRpcMessage("tools/call", { name: "read", arguments: { page: "configuration" } }),
      ),
    "A2A: 1 case": createEvaluationFactory(1),
    "A2A: 100 cases": createEvaluationFactory(100),
    ...(await prepareWorkspaceRequests(session, sessionToken)),
  };
}
