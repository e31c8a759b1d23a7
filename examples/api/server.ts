// An API behind a Doorward door. It has no accounts, tokens or scopes of its own. It verifies that a request came
// through the door, and then trusts the Doorward-* headers.

import { createHash, timingSafeEqual } from "node:crypto";
import { createServer, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";

type Item = { id: number; name: string; author: string };
type ApiResponse = [status: number, body: object];

const MAX_BODY_BYTES = 64 * 1024;
const secret = process.env.API_UPSTREAM_TOKEN;
if (!secret) {
  console.error("Set API_UPSTREAM_TOKEN to the secret that the door sends.");
  process.exit(1);
}

const projects = new Map<string, { evals: Item[]; traces: Item[] }>();

async function handleRequest(request: IncomingMessage): Promise<ApiResponse> {
  // Without this check, anyone who can reach the port could claim any organization.
  if (!isEqualInConstantTime(request.headers.authorization ?? "", `Bearer ${secret}`)) {
    return buildError(401, "the door's secret is missing or wrong; send the request through Doorward");
  }
  const [organization, project, author] = ["organization", "project", "email"].map(
    (name) => request.headersDistinct[`doorward-${name}`]?.[0],
  );
  if (!organization || !project || !author) return buildError(400, "a Doorward-* header is missing");

  // Every organization has a project named "default", so the key includes both ids.
  const key = JSON.stringify([organization, project]);
  const data = projects.get(key) ?? { evals: [], traces: [] };
  projects.set(key, data);

  switch (`${request.method} ${request.url?.split("?")[0]}`) {
    case "GET /evals":
      return [200, { organization, project, evals: data.evals }];
    case "POST /evals":
      return addItem(data.evals, request, author);
    case `POST /projects/${project}/traces`:
      return addItem(data.traces, request, author);
    default:
      return buildError(404, "no such route");
  }
}

async function addItem(items: Item[], request: IncomingMessage, author: string): Promise<ApiResponse> {
  const chunks: Buffer[] = [];
  let size = 0;
  // An oversized body is read to its end and discarded, so that the client still receives the response.
  for await (const chunk of request) {
    size += chunk.length;
    if (size <= MAX_BODY_BYTES) chunks.push(chunk);
  }
  if (size > MAX_BODY_BYTES) return buildError(413, `the body exceeds ${MAX_BODY_BYTES} bytes`);
  const body = (await new Response(Buffer.concat(chunks)).json().catch(() => null)) as { name?: unknown } | null;
  if (typeof body?.name !== "string" || !body.name.trim()) {
    return buildError(400, 'the body must be JSON with a non-empty name, such as {"name":"smoke"}');
  }
  const item = { id: items.length + 1, name: body.name, author };
  items.push(item);
  return [201, item];
}

/** Compares SHA-256 digests, because `timingSafeEqual` requires inputs of equal length. */
function isEqualInConstantTime(a: string, b: string): boolean {
  const hashText = (text: string) => createHash("sha256").update(text).digest();
  return timingSafeEqual(hashText(a), hashText(b));
}

function buildError(status: number, message: string): ApiResponse {
  return [status, { error: { message } }];
}

const server = createServer(async (request, response) => {
  const [status, body] = await handleRequest(request).catch(() =>
    buildError(400, "the request body could not be read"),
  );
  response.writeHead(status, { "Content-Type": "application/json" }).end(`${JSON.stringify(body)}\n`);
});
server.listen(Number(process.env.PORT ?? 9000), "127.0.0.1", () => {
  console.log(`The example API is ready at http://127.0.0.1:${(server.address() as AddressInfo).port}`);
});
