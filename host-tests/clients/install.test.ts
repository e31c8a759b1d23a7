// Tests installing and deploying Doorward outside the repository.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { appendFileSync, cpSync, existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { findSpin } from "../../scripts/spin.ts";
import { BrowserUser, launchChromium } from "./browser-user.ts";
import { reserveFreePort } from "./port.ts";
import { HOST, startHttpServer } from "./servers.ts";
import { createTemporaryDirectory, ROOT, runProgram, startProgram } from "./subprocess.ts";
import { grantApiKey, Terminal } from "./terminal.ts";

const WRANGLER_OFFLINE_VARIABLES = {
  WRANGLER_SEND_METRICS: false,
  WRANGLER_HIDE_BANNER: true,
  CLOUDFLARE_CF_FETCH_ENABLED: false,
};
const { developmentFile, variablePrefix, stateDirectory, readyPattern } = {
  cloudflare: {
    developmentFile: ".dev.vars",
    variablePrefix: "",
    stateDirectory: ".wrangler/",
    readyPattern: /Ready on/,
  },
  spin: {
    developmentFile: "development.env",
    variablePrefix: "SPIN_VARIABLE_",
    stateDirectory: ".spin/",
    readyPattern: /Serving/,
  },
}[HOST];

const browser = await launchChromium();
after(() => browser.close());

async function initDeployment() {
  const terminal = new Terminal(WRANGLER_OFFLINE_VARIABLES);
  const commands = await terminal.runCliJson(`init . --host ${HOST} --from ${join(ROOT, "dist")}`);
  const installPage = readFileSync(join(ROOT, "docs/install.md"), "utf8");
  assert.ok(installPage.includes(commands.try) && installPage.includes(commands.deploy));
  return { terminal, commands, resolvePath: (name) => join(terminal.directory, name) };
}

/** Runs a `command` that `init` printed on `port`, with the wrangler or Spin that the tests use. */
async function startDeployment(t, terminal, command, port) {
  const runner = `exec ${findSpin(ROOT).program} up --from ./spin.toml --state-dir .spin --listen 127.0.0.1:${port}`;
  const script = command
    .replace(/^npx (.*)8790/, `exec $1${port} --inspector-port ${await reserveFreePort()}`)
    .replace(/^\((.*)spin up.*\)$/, `$1${runner}`);
  const server = await startProgram(
    "bash",
    ["-c", `cd '${terminal.directory}' && ${script}`],
    terminal.variables,
    readyPattern,
  );
  t.after(server.stop);
}

test("deployment created by init serves an approval and a guarded call", { timeout: 180_000 }, async (t) => {
  const api = await startHttpServer(({ headers }, response) =>
    response.end(`${headers["doorward-email"]} ${headers.authorization}`),
  );
  t.after(api.stop);
  const [{ terminal, commands, resolvePath }, port] = [await initDeployment(), await reserveFreePort()];
  const doorConfig = `
    [doors."/api"]
    kind = "http"
    upstream = "${api.origin}"
    secret = "API_UPSTREAM_TOKEN"
    routes."GET /evals" = { scope = "eval:read" }
    routes."POST /evals" = { scope = "eval:write" }`;
  appendFileSync(resolvePath("doorward.toml"), doorConfig);
  const settings = readFileSync(resolvePath(developmentFile), "utf8").replace(":8790", `:${port}`);
  writeFileSync(resolvePath(developmentFile), `${settings}${variablePrefix}API_UPSTREAM_TOKEN=door-secret\n`);
  assert.match(await terminal.runCli("check"), /POST \/api\/evals +eval:write +write +member, admin, owner/);
  await startDeployment(t, terminal, commands.try, port);

  const origin = `http://127.0.0.1:${port}`;
  const key = await grantApiKey(await BrowserUser.create(browser, "ada@example.com"), origin, [
    "eval:read",
    "repo:link",
  ]);
  const headers = { Authorization: `Bearer ${key}` };
  assert.equal(await (await fetch(`${origin}/api/evals`, { headers })).text(), "ada@example.com Bearer door-secret");
  assert.equal((await fetch(`${origin}/api/evals`, { headers, method: "POST" })).status, 403);
  assert.equal((await fetch(`${origin}/api/evals`)).status, 401);
  terminal.variables.DOORWARD_API_KEY = key;
  await terminal.runCli(`gate --url ${origin}`);

  await terminal.runGit("init");
  const ignored = await terminal.runGit("ls-files --others --ignored --exclude-standard --directory");
  assert.deepEqual(ignored.split("\n").toSorted(), [developmentFile, "secrets.env", stateDirectory].toSorted());
});

test("deploy command does not enable local sign-in", { timeout: 120_000 }, async (t) => {
  const { terminal, commands, resolvePath } = await initDeployment();
  if (HOST === "cloudflare") {
    const args = [...commands.deploy.split(" ").slice(2), "--dry-run", "--outdir", "bundle"];
    const { status, stdout, stderr } = await terminal.run("wrangler", args);
    assert.equal(status, 0, stderr);
    assert.match(stdout, /DOORWARD_SECRET/);
    assert.doesNotMatch(stdout, /LOCAL_SIGN_IN/);
    assert.ok(readdirSync(resolvePath("bundle")).some((name) => name.endsWith(".wasm")));
  } else {
    const port = await reserveFreePort();
    appendFileSync(resolvePath("secrets.env"), `${variablePrefix}DOORWARD_ISSUER=http://127.0.0.1:${port}\n`);
    await startDeployment(t, terminal, commands.deploy, port);
    const page = await (await fetch(`http://127.0.0.1:${port}/auth/sign-in`)).text();
    assert.match(page, /<h1/);
    assert.doesNotMatch(page, /name="email"/);
  }
});

const skip = HOST !== "cloudflare" && "this test uses no host, so it runs only in the Cloudflare pass";

test("cargo install --git installs a working CLI", { skip, timeout: 900_000 }, async () => {
  // The working tree is copied into a new repository, so that uncommitted changes are tested too.
  const source = new Terminal();
  const { stdout } = await runProgram("git", [
    "-C",
    ROOT,
    "ls-files",
    "-z",
    "--cached",
    "--others",
    "--exclude-standard",
  ]);
  for (const name of stdout.split("\0").filter((name) => name && existsSync(join(ROOT, name)))) {
    cpSync(join(ROOT, name), join(source.directory, name));
  }
  await source.runGit("init");
  await source.commitAll("everything");

  // The repository's build directory already has the compiled dependencies. The executable is written elsewhere.
  const metadata = spawnSync("cargo", ["metadata", "--format-version=1", "--no-deps"], { cwd: ROOT, encoding: "utf8" });
  const buildDirectory = JSON.stringify(JSON.parse(metadata.stdout).build_directory);
  const directories = ["--config", `build.build-dir=${buildDirectory}`, "--target-dir", createTemporaryDirectory()];
  // The workspace's crates use a different profile, or Cargo would reuse the repository's builds for the clone.
  const profile = ["--debug", "--config", "profile.dev.debug=false", "--config", "profile.dev.incremental=false"];

  const installDirectory = createTemporaryDirectory();
  const flags = [
    "--locked",
    "--git",
    `file://${source.directory}`,
    "--root",
    installDirectory,
    ...directories,
    ...profile,
  ];
  const runCargoInstall = (...rest) =>
    spawnSync("cargo", ["install", ...flags, ...rest], { cwd: installDirectory, encoding: "utf8" });
  // With `--offline`, Cargo does not clone even a local URL. This call clones, and fails before it contacts a registry.
  assert.match(runCargoInstall("no-such-package").stderr, /could not find `no-such-package`/);
  const { status, stderr } = runCargoInstall("--offline", "doorward");
  assert.equal(status, 0, stderr);
  assert.match(stderr, /Compiling doorward-policy/);
  assert.doesNotMatch(stderr, /Compiling doorward-(server|store)/);

  const userTerminal = new Terminal({}, join(installDirectory, "bin/doorward"));
  await userTerminal.runCli(`init . --host cloudflare --from ${join(ROOT, "dist")}`);
  assert.match(await userTerminal.runCli("gate --offline"), /3 of 3 expectations are met/);
});
