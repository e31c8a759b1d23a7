// Starts Doorward and its upstreams, each on a free loopback port.

import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { reserveFreePort } from "./port.ts";
import { createTemporaryDirectory, ROOT, startProgram } from "./subprocess.ts";

/** The text of the repository's doorward.toml. */
export const DEFAULT_CONFIG = readFileSync(join(ROOT, "doorward.toml"), "utf8");
/** The host under test, `cloudflare` or `spin`, as DOORWARD_HOST selects it. */
export const HOST = process.env.DOORWARD_HOST || "cloudflare";
/** The bearer token that doors send to the tests' upstreams. */
export const UPSTREAM_SECRET = "a secret for the tests";

/**
 * Starts scripts/serve.ts with `config` and an empty state directory. `secrets` are its environment variables, and
 * `flags` are additional arguments.
 */
export async function startDoorward(config = DEFAULT_CONFIG, secrets = {}, flags = []) {
  const [port, directory] = [await reserveFreePort(), createTemporaryDirectory()];
  const configPath = join(directory, "doorward.toml");
  const options = { host: HOST, port, config: configPath, state: join(directory, "state") };
  const args = [join(ROOT, "scripts/serve.ts"), ...Object.entries(options).map(([key, value]) => `--${key}=${value}`)];
  const startServer = (configText) => {
    writeFileSync(configPath, configText);
    return startProgram(process.execPath, [...args, ...flags], secrets, /Doorward is ready/);
  };
  let server = await startServer(config);
  return {
    origin: `http://127.0.0.1:${port}`,
    getPid: () => server.pid,
    stop: () => server.stop(),
    /** Restarts with `config`, on the same port and state directory. */
    async restart(config) {
      await server.stop();
      server = await startServer(config);
    },
  };
}

/**
 * Starts Doorward on workerd. `services` supplies functions of this process as its `serviceBindings` or
 * `outboundService`.
 */
export async function startWorker(config, services) {
  const { startCloudflare } = await import("../../scripts/cloudflare.ts");
  const port = await reserveFreePort();
  const origin = `http://127.0.0.1:${port}`;
  const settings = { DOORWARD_ISSUER: origin, DOORWARD_SECRET: "s".repeat(32), DOORWARD_LOCAL_SIGN_IN: "true" };
  const deployment = {
    rootDirectory: ROOT,
    buildDirectory: "build",
    port,
    config,
    settings,
    stateDirectory: createTemporaryDirectory(),
    direct: false,
  };
  return { origin, ...(await startCloudflare(deployment, services)) };
}

/** Starts an example's server, and Doorward in front of it with the example's configuration. */
export async function startExample({
  program = "examples/api/server.ts",
  configFile = "examples/api/doorward.toml",
  secrets = { API_UPSTREAM_TOKEN: UPSTREAM_SECRET },
} = {}) {
  const api = await startProgram(
    process.execPath,
    [join(ROOT, program)],
    { ...secrets, PORT: "0" },
    /ready at (\S+)\n/,
  );
  const upstream = api.match[1];
  const config = readFileSync(join(ROOT, configFile), "utf8").replace(/127\.0\.0\.1:\d+/, new URL(upstream).host);
  const doorward = await startDoorward(config, secrets).catch(async (error) => {
    await api.stop();
    throw error;
  });
  return { origin: doorward.origin, upstream, stop: () => Promise.all([doorward.stop(), api.stop()]) };
}

/** Starts an HTTP server with `handler` on an ephemeral loopback port, and returns its `origin` and `stop`. */
export async function startHttpServer(handler) {
  // The keep-alive timeout is disabled, because closing an idle connection races with the next request on it.
  const server = createServer({ keepAliveTimeout: 0 }, handler).listen(0, "127.0.0.1");
  await once(server, "listening");
  return { origin: `http://127.0.0.1:${server.address().port}`, stop: () => server.close().closeAllConnections() };
}
