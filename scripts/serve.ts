// Implements `./dev serve`, which runs the built service on loopback and prints example requests.

import { randomBytes } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import type { Deployment, RunningHost } from "./deployment.ts";

const ROOT = resolve(import.meta.dirname, "..");
// The port differs from wrangler's default, 8787, because Cursor listens there for its OAuth callback.
const DEFAULT_PORT = "8790";
const OPTIONAL_SETTINGS = /^DOORWARD_(OPERATOR_SECRET$|DNS_RESOLVER$|GITHUB_|GOOGLE_|OIDC_)/;
// Each host's module is imported on demand, because importing wrangler takes a second.
const HOST_STARTERS: Record<string, (deployment: Deployment) => Promise<RunningHost>> = {
  cloudflare: async (deployment) => (await import("./cloudflare.ts")).startCloudflare(deployment),
  spin: async (deployment) => (await import("./spin.ts")).startSpin(deployment),
};

const USAGE = `./dev serve [options]
  --host NAME    ${Object.keys(HOST_STARTERS).join(" or ")} (default: cloudflare)
  --port N       (default: ${DEFAULT_PORT})
  --config FILE  (default: the project's doorward.toml)
  --state DIR    the directory for the data and the generated secret (default: .state/<port>)
  --direct       bypass workerd's development proxy, for load tests
The secrets that the configuration names, DOORWARD_OPERATOR_SECRET, DOORWARD_DNS_RESOLVER and the
settings of sign-in providers are read from the environment.`;

async function main(): Promise<void> {
  const { values: options } = parseArgs({
    options: {
      host: { type: "string", default: "cloudflare" },
      port: { type: "string", default: DEFAULT_PORT },
      config: { type: "string", default: join(ROOT, "doorward.toml") },
      state: { type: "string" },
      direct: { type: "boolean", default: false },
      help: { type: "boolean", short: "h" },
    },
  });
  if (options.help) return console.log(USAGE);
  const startHost = Object.entries(HOST_STARTERS).find(([name]) => name === options.host)?.[1];
  if (!startHost) throw new Error(`--host must be ${Object.keys(HOST_STARTERS).join(" or ")}`);
  const port = Number(options.port);
  if (!Number.isInteger(port) || port < 1 || port > 65535) throw new Error("--port must be a number from 1 to 65535");

  const config = readConfig(options.config);
  const stateDirectory = resolve(options.state ?? join(ROOT, ".state", String(port)));
  mkdirSync(stateDirectory, { recursive: true, mode: 0o700 });
  const issuer = new URL(`http://127.0.0.1:${port}`).origin;
  const settings = {
    ...selectVariables(config, process.env),
    DOORWARD_ISSUER: issuer,
    DOORWARD_SECRET: loadOrCreateSecret(stateDirectory),
    DOORWARD_LOCAL_SIGN_IN: "true",
  };
  const buildDirectory = process.env.DOORWARD_CELL_CONTRACT ? "build-contract" : "build";
  const deployment: Deployment = {
    rootDirectory: ROOT,
    buildDirectory,
    port,
    config,
    stateDirectory,
    settings,
    direct: options.direct,
  };
  const { runtime, stop } = await startHost(deployment);

  const health = await fetch(`${issuer}/health`);
  if (!health.ok) {
    const { error } = (await health.json()) as { error: { message: string } };
    await stop();
    throw new Error(error.message.replace(/^doorward\.toml/, options.config));
  }
  console.log(formatStartupMessage(issuer, runtime, stateDirectory));
}

function readConfig(path: string): string {
  const bytes = readFileSync(path);
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw new Error(`${path} is not UTF-8. Save it as UTF-8, as TOML requires.`);
  }
}

function loadOrCreateSecret(stateDirectory: string): string {
  const file = join(stateDirectory, "secret");
  if (!existsSync(file)) writeFileSync(file, `${randomBytes(32).toString("hex")}\n`, { mode: 0o600 });
  return readFileSync(file, "utf8");
}

/** Returns only the variables of `environment` that are optional settings or are named in `config`. */
function selectVariables(config: string, environment: NodeJS.ProcessEnv): Record<string, string> {
  const configWords = new Set(config.match(/\w+/g));
  const isSelected = (name: string) => configWords.has(name) || OPTIONAL_SETTINGS.test(name);
  return Object.fromEntries(
    Object.entries(environment).flatMap(([name, value]) => (value && isSelected(name) ? [[name, value]] : [])),
  );
}

function formatStartupMessage(issuer: string, runtime: string, stateDirectory: string): string {
  return `
Doorward is ready at ${issuer}
It runs on ${runtime}, with its data in ${stateDirectory}. Press Ctrl-C to stop.

Connect an MCP client to ${issuer}/api/mcp (with 127.0.0.1, not localhost),
or get an API key manually:

  1. curl ${issuer}/api/agent-setup/start --json '{"client_name":"my first agent"}'
  2. Open the verification_uri_complete in the response. Sign in with any email address, and approve.
  3. curl ${issuer}/api/agent-setup/poll --json '{"device_code":"<device_code>"}'
  4. curl ${issuer}/api/me -H 'Authorization: Bearer <api_key>'

${issuer}/auth.md describes the other flows.`;
}

main().catch((error: Error) => {
  console.error(`dev: ${error.message}`);
  process.exit(1);
});
