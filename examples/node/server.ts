// A Node server that guards its own routes with @doorward/policy.
//
//   ./dev build module && ./dev run node examples/node/server.ts

import { hash, randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { createServer, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";
import { type Credential, type Membership, type Meter, Policy } from "@doorward/policy";

const policy = new Policy(readFileSync(new URL("../embedded.toml", import.meta.url), "utf8"));

// These maps replace your database. Each credential is stored under the hash of its token.
const credentials = new Map<string, Credential>();
const members = new Map<string, Membership>();
const meters = new Map<string, Meter>();

/** Issues an API key and returns its token. Your consent page calls this after a signed-in user approves `scopes`. */
function issueKey(organization: string, approver: string, scopes: string[]): string {
  const membership = members.get(`${organization}/${approver}`);
  const requested = policy.ask({ kind: "api_key", scopes, audience: null });
  if (!membership || !requested.ok) throw new Error(requested.ok ? "the approver is not a member" : requested.message);
  const approved = policy.approve({
    ask: requested.ask,
    approver,
    membership,
    organization,
    project: "web",
    accept_part: false,
  });
  if (!approved.ok) throw new Error(approved.message);
  const issued = policy.issue({ grant: approved.grant, approver: membership, now: Date.now() });
  if (!issued.ok) throw new Error(issued.message);
  const token = randomBytes(32).toString("base64url");
  credentials.set(hash("sha256", token), issued.credential);
  return token;
}

const STATUS_BY_REASON: Record<string, number> = {
  revoked: 401,
  expired: 401,
  approver_left: 401,
  wrong_audience: 401,
  not_found: 404,
};

function handleRequest({ method = "", url = "", headers }: IncomingMessage): [number, object, Record<string, number>?] {
  const token = headers.authorization?.match(/^Bearer (.+)/i)?.[1] ?? "";
  const credential = credentials.get(hash("sha256", token));
  if (!credential) return [401, { error: "unknown_token" }];

  const route = policy.route({ method, path: url.split("?")[0] ?? "" });
  if (!route.ok) return [404, { error: route.reason }];

  // The approver is loaded on every request, so that a demotion reduces the key's access immediately.
  const { organization, approver } = credential.grant;
  const now = Date.now();
  const decision = policy.decide({
    credential,
    approver: members.get(`${organization}/${approver}`) ?? null,
    call: route.call,
    now,
  });
  if (!decision.ok) return [STATUS_BY_REASON[decision.reason] ?? 403, { error: decision.reason }];

  // There is no `await` between reading and writing the meter, so the update is atomic. A database needs a transaction.
  const budgetKey = `${organization}/${decision.project}/${route.cost}`;
  const spent = policy.spend({ meter: meters.get(budgetKey) ?? null, cost: route.cost, amount: 1, now });
  if (!spent.ok) return [429, { error: spent.reason }, { "Retry-After": spent.retry_after }];
  meters.set(budgetKey, spent.meter);

  return [200, { project: decision.project, evals: [] }];
}

members.set("org_acme/ada", { id: "mem_1", role: "owner" });
const token = issueKey("org_acme", "ada", ["eval:read"]);

const server = createServer((request, response) => {
  const [status, body, headers] = handleRequest(request);
  if (status === 401) response.setHeader("WWW-Authenticate", "Bearer");
  response.writeHead(status, { "Content-Type": "application/json", ...headers }).end(JSON.stringify(body));
}).listen(Number(process.env.PORT ?? 0), "127.0.0.1", () => {
  const { port } = server.address() as AddressInfo;
  console.log(`curl -H 'Authorization: Bearer ${token}' http://127.0.0.1:${port}/api/projects/web/evals`);
});
