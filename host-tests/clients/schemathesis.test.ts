// Schemathesis generates valid and invalid requests from /openapi.json, and validates each response against it.
// DOORWARD_SCHEMATHESIS=600 runs it for 600 seconds with a random seed, which is printed on failure.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { buildBearerHeader, buildFormRequest, buildJsonRequest, HttpSession } from "../bench/host/http-session.ts";
import { Agent } from "./agent.ts";
import { DEFAULT_CONFIG, startDoorward, startHttpServer } from "./servers.ts";
import { createTemporaryDirectory, ROOT } from "./subprocess.ts";

const DURATION_SECONDS = process.env.DOORWARD_SCHEMATHESIS;
const DURATION_FLAGS = DURATION_SECONDS
  ? [`--max-time=${DURATION_SECONDS}`]
  : ["--seed=1", "--phases=examples,fuzzing", "--max-examples=10"];
const CHECKS = [
  "not_a_server_error",
  "status_code_conformance",
  "content_type_conformance",
  "response_headers_conformance",
  "response_schema_conformance",
];
const SECRETS = { DOORWARD_OPERATOR_SECRET: "o".repeat(32), RESOURCE_SECRET: "r".repeat(32) };
const SCOPES = "eval:write context:assets agent:read agent:execute repo:link admin:keys";
const EMAIL = "ada@example.com";
const WORKSPACE_PATH = "/api/projects/{project}/workspace";
const LINK_PATH = "/api/doorward/projects/{project}/link";

const buildConfig = (upstream) => `
${DEFAULT_CONFIG.replace(/^(\w+_per_minute) = \d+/gm, "$1 = 1000000").replace(
  /^lease_ms = \d+/m,
  "lease_ms = 0\nanonymous_reads_per_minute = 1000000",
)}
[doors."/api"]
kind = "http"
upstream = "${upstream}"
organizations = "any"
routes."GET /files/{*path}" = { scope = "eval:read" }
routes."POST /projects/{project}/traces" = { scope = "eval:write" }

[doors."/tools"]
kind = "mcp"
upstream = "${upstream}"
tools."*" = { scope = "eval:read" }

[resources."https://api.example.com"]
scopes = ["eval:read"]
secret = "RESOURCE_SECRET"`;

test("no generated request returns a 5xx or a response that violates /openapi.json", async (t) => {
  const upstream = await startHttpServer(async (request, response) => {
    await text(request);
    response.setHeader("Content-Type", "application/json").end('{"jsonrpc":"2.0","id":1,"result":{}}');
  });
  t.after(upstream.stop);
  const { origin, stop } = await startDoorward(buildConfig(upstream.origin), SECRETS, ["--direct"]);
  t.after(stop);
  const { authorizations, protectedValues, examples } = await createFixtures(origin);

  const document = await (await fetch(`${origin}/openapi.json`)).json();
  const operations = Object.entries(document.paths).flatMap(([path, item]) =>
    Object.entries(item).map(([method, operation]) => [`${method.toUpperCase()} ${path}`, operation]),
  );
  for (const [label, operation] of operations) {
    const { body, ...parameters } = { project: "default", ...examples[label] };
    for (const parameter of operation.parameters ?? []) parameter.example = parameters[parameter.name];
    for (const content of Object.values(operation.requestBody?.content ?? {})) content.example = body;
    // A `default` response would match every status, so it is kept only for upstream responses, as status 200.
    const { default: defaultResponse, ...listedResponses } = operation.responses;
    operation.responses = defaultResponse?.content ? listedResponses : { 200: defaultResponse, ...listedResponses };
  }

  const directory = createTemporaryDirectory();
  writeFileSync(join(directory, "openapi.json"), JSON.stringify(document));
  writeFileSync(
    join(directory, "plan.json"),
    JSON.stringify({ origin, authorizations, protectedValues, checks: CHECKS }),
  );
  await runSchemathesis(directory, origin);
  for (const Authorization of [authorizations.default, authorizations.underscoped]) {
    assert.ok(
      (await fetch(`${origin}/api/me`, { headers: { Authorization } })).ok,
      "the run revoked its own credential",
    );
  }

  const statusCounts = JSON.parse(readFileSync(join(directory, "status_counts.json"), "utf8"));
  const requestCounts = Object.values(statusCounts).flatMap(Object.values);
  t.diagnostic(`${requestCounts.reduce((sum, count) => sum + count)} requests to ${operations.length} operations`);
  // Each operation must succeed once, return 401 without a required credential, and never be rate-limited.
  const uncoveredOperations = operations.filter(([label, { security }]) => {
    const statuses = Object.keys(statusCounts[label] ?? {}).map(Number);
    const allowsAnonymous =
      security.length === 0 || security.some((requirement) => Object.keys(requirement).length === 0);
    // Raising the limits does not prevent the 429 for polling too often.
    const wasThrottled = statuses.includes(429) && !label.endsWith("/poll");
    return Math.min(...statuses) >= 400 || !(allowsAnonymous || statuses.includes(401)) || wasThrottled;
  });
  assert.deepEqual(
    uncoveredOperations.map(([label]) => [label, statusCounts[label]]),
    [],
  );
});

/** Creates real credentials, and a valid example request for each operation that random input cannot satisfy. */
async function createFixtures(origin) {
  const [agent, session] = [new Agent(origin), await HttpSession.createOwner(origin)];
  const approveDeviceGrant = async (scope) => {
    const grant = await agent.startDeviceGrant(scope);
    const codeEntryRequest = buildFormRequest(
      grant.verification_uri,
      { user_code: grant.user_code },
      { Cookie: session.cookie },
    );
    await session.submitForm(codeEntryRequest, {
      decision: "approve",
      organization: session.consolePath.replace("/console/", ""),
    });
    return grant;
  };
  const token = (await (await approveDeviceGrant(SCOPES)).poll()).access_token;
  const [underscopedKey, revocableKey] = [await session.createKey("runs:read"), await session.createKey("runs:read")];
  const getIdentity = async (token) => (await agent.getMe(token)).json();

  const content = { title: "A", body: "b", owner: "c", last_updated: "2027-01-01T00:00:00Z", last_updated_by: "ai" };
  const asset = { asset_id: "a", asset_type: "knowledge_page", content };
  const buildChange = (asset_id) => ({ operations: [{ op: "upsert_asset", base_version: 0, ...asset, asset_id }] });
  const staged = await session.send(
    buildJsonRequest("/api/projects/default/workspace/changes", buildChange("a"), buildBearerHeader(token)),
  );
  await session.submitForm(JSON.parse(staged.text).review_url, { decision: "merge" });

  const linkKey = { repository: "example.com/acme/api", root: "." };
  const buildRpcExample = (method, params = {}) => ({ body: { jsonrpc: "2.0", id: 1, method, params } });
  const grant_type = "urn:ietf:params:oauth:grant-type:device_code";
  const client_id = "doorward-agent";
  const { url } = await agent.startCodeGrant("http://127.0.0.1:1/callback");
  const examples = {
    "GET /.well-known/oauth-protected-resource/{path}": { path: "mcp" },
    "GET /oauth/authorize": Object.fromEntries(new URL(url).searchParams),
    "POST /oauth/register": { body: { redirect_uris: ["http://127.0.0.1:1/callback"] } },
    "POST /oauth/device/authorization": { body: { client_id } },
    "POST /oauth/token": { body: { grant_type, client_id, device_code: (await approveDeviceGrant()).device_code } },
    "POST /oauth/identity": { body: { type: "service_auth", login_hint: EMAIL } },
    "POST /oauth/claim": { body: { claim_token: (await agent.startServiceAuth(EMAIL)).claim_token, email: EMAIL } },
    "POST /oauth/introspect": { body: { token } },
    "POST /api/agent-setup/start": { body: { client_name: "a" } },
    "POST /api/agent-setup/poll": { body: { device_code: (await agent.startHandoff("a")).device_code } },
    "POST /api/admin/suspensions": { body: { email: "nobody@example.com" } },
    "GET /api/files/{path}": { path: "a" },
    "GET /api/admin/keys": { cursor: "" },
    "DELETE /api/admin/keys/{id}": { id: (await getIdentity(revocableKey)).credential.id },
    "POST /api/doorward/gate": { body: { organization: "a", cases: [{ role: "viewer", scope: "eval:read" }] } },
    [`GET ${LINK_PATH}`]: linkKey,
    [`POST ${LINK_PATH}`]: { body: { ...linkKey, commit: "a".repeat(40) } },
    [`DELETE ${LINK_PATH}`]: linkKey,
    [`GET ${WORKSPACE_PATH}/search`]: { query: "a" },
    [`GET ${WORKSPACE_PATH}/assets/{asset_id}`]: { asset_id: "a" },
    [`POST ${WORKSPACE_PATH}/changes`]: { body: buildChange("b") },
    [`POST ${WORKSPACE_PATH}/import`]: { body: { assets: [{ ...asset, asset_id: "c" }] } },
    "POST /mcp": buildRpcExample("tools/call", { name: "list" }),
    "POST /api/mcp": buildRpcExample("tools/call", { name: "project_plan" }),
    "POST /api/mcp/docs": buildRpcExample("tools/list"),
    "POST /tools": buildRpcExample("tools/list"),
    "POST /api/a2a": buildRpcExample("tasks/get", { id: "a" }),
  };
  const authorizations = {
    default: `Bearer ${token}`,
    underscoped: `Bearer ${underscopedKey}`,
    "POST /oauth/introspect": `Basic ${btoa(`resource:${SECRETS.RESOURCE_SECRET}`)}`,
    "POST /api/admin/suspensions": `Bearer ${SECRETS.DOORWARD_OPERATOR_SECRET}`,
  };
  const [me, underscopedMe] = await Promise.all([token, underscopedKey].map(getIdentity));
  return {
    authorizations,
    protectedValues: [token, me.credential.id, underscopedMe.credential.id, me.user.email],
    examples,
  };
}

async function runSchemathesis(directory, origin) {
  const options = [
    ...DURATION_FLAGS,
    `--url=${origin}`,
    `--checks=${CHECKS},check_unauthorized_callers`,
    "--max-redirects=0",
    "--no-shrink",
    "--continue-on-failure",
    "--generation-database=none",
    "--generation-with-security-parameters=false",
    "--suppress-health-check=all",
    "--warnings=off",
  ];
  const env = { DOORWARD_PLAN: directory, SCHEMATHESIS_HOOKS: join(import.meta.dirname, "schemathesis_hooks.py") };
  const program = join(ROOT, ".tools/python/bin/schemathesis");
  const child = spawn(program, ["run", "openapi.json", ...options], { cwd: directory, env });
  const [output, errors, [status]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "close")]);
  assert.equal(status, 0, output + errors);
}
