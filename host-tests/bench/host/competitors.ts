// The Workers that Doorward is compared with, and the one OAuth flow that both Doorward and the peer support.

import { createHash } from "node:crypto";
import { join } from "node:path";
import { buildSync } from "esbuild";
import { defineDoorwardWorker, ROOT, type WorkerFactory } from "./cluster.ts";
import { buildFormRequest, buildJsonRequest, extractMatch, type HttpSession } from "./http-session.ts";

const BASELINE_BUILD_DIRECTORY = join(ROOT, "host-tests/bench/host/workers/baseline/build");
const [REDIRECT_URI, CODE_VERIFIER] = ["http://127.0.0.1:1/callback", "v".repeat(43)];

/** Returns Worker options with Doorward's compatibility date and flags. */
function buildCommonOptions(name: string) {
  const { compatibilityDate, compatibilityFlags } = defineDoorwardWorker("")(name, "", {});
  return { name, compatibilityDate, compatibilityFlags, modulesRoot: ROOT };
}

/** Returns the `workers-oauth-provider` Worker. If `DELAY_MS` is set, even to zero, it counts its storage calls. */
export function definePeerWorker(instrumentation: { DELAY_MS?: number } = {}): WorkerFactory {
  const path = join(import.meta.dirname, "workers/peer.js");
  const bundle = buildSync({
    entryPoints: [path],
    bundle: true,
    format: "esm",
    external: ["cloudflare:*"],
    write: false,
  });
  return (name, origin) => ({
    ...buildCommonOptions(name),
    modules: [{ type: "ESModule", path, contents: bundle.outputFiles[0]?.text }],
    bindings: { ORIGIN: origin, ...instrumentation },
    kvNamespaces: { OAUTH_KV: name },
  });
}

/** Returns a minimal Rust Worker: a proxy to `upstream`, or an empty Worker if `upstream` is undefined. */
export function defineBaselineWorker(upstream?: string): WorkerFactory {
  return (name) => ({
    ...buildCommonOptions(name),
    modules: [
      {
        type: "ESModule",
        path: join(BASELINE_BUILD_DIRECTORY, "entry.js"),
        contents: 'import { fetch } from "./index.js"; export default { fetch };',
      },
      { type: "ESModule", path: join(BASELINE_BUILD_DIRECTORY, "index.js") },
      { type: "CompiledWasm", path: join(BASELINE_BUILD_DIRECTORY, "index_bg.wasm") },
    ],
    bindings: upstream ? { UPSTREAM: upstream } : undefined,
  });
}

/**
 * Registers a client, authorizes it, redeems the code and returns the access token. If `session` has an organization,
 * the flow includes the consent page.
 */
export async function runCodeFlow(session: HttpSession): Promise<string> {
  const client = { client_name: "Benchmark", redirect_uris: [REDIRECT_URI], token_endpoint_auth_method: "none" };
  const { client_id } = JSON.parse(
    (await session.send({ ...buildJsonRequest("/oauth/register", client), status: 201 })).text,
  );
  const sharedParameters = { client_id, redirect_uri: REDIRECT_URI, resource: `${session.origin}/api` };
  const code_challenge = createHash("sha256").update(CODE_VERIFIER).digest("base64url");
  const query = {
    ...sharedParameters,
    response_type: "code",
    scope: "eval:read",
    code_challenge,
    code_challenge_method: "S256",
  };
  const path = `/oauth/authorize?${new URLSearchParams(query)}`;
  const consent = { decision: "approve", organization: session.consolePath.replace("/console/", "") };
  const { headers } = await (session.consolePath
    ? session.submitForm(path, consent)
    : session.send({ path, status: 303 }));
  const code = new URL(headers.location ?? "").searchParams.get("code") ?? "";
  const redemption = buildFormRequest("/oauth/token", {
    ...sharedParameters,
    grant_type: "authorization_code",
    code,
    code_verifier: CODE_VERIFIER,
  });
  return extractMatch((await session.send({ ...redemption, status: 200 })).text, /"access_token":"(.*?)"/);
}

/** Returns `token` with two characters near its end changed, which makes it invalid. */
export function forgeToken(token: string): string {
  return `${token.slice(0, -6)}${token.slice(-6, -4) === "AA" ? "BB" : "AA"}${token.slice(-4)}`;
}
