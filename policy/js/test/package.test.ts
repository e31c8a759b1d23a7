// Installs the packed tarball offline outside the repository, and uses it in each supported runtime.

import assert from "node:assert/strict";
import { once } from "node:events";
import { copyFileSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { test } from "node:test";
import { convertV4MiniflareOptions, Miniflare } from "miniflare";
import { launchChromium } from "../../../host-tests/clients/browser-user.ts";
import { createTemporaryDirectory, ROOT, runProgram } from "../../../host-tests/clients/subprocess.ts";
import { cases, toml } from "./vectors.ts";

const projectDirectory = createTemporaryDirectory();
const resolvePath = (name) => join(projectDirectory, name);
const writeProjectFile = (name, text) => {
  writeFileSync(resolvePath(name), text);
  return resolvePath(name);
};
const runNpm = (...args) => runProgram("npm", [...args, "--offline", "--cache", resolvePath("cache")]);

writeProjectFile("package.json", '{ "type": "module" }');
const vectorsPath = writeProjectFile("vectors.json", JSON.stringify({ toml, cases }));
copyFileSync(join(import.meta.dirname, "replay.js"), resolvePath("replay.js"));
const { stdout: tarball } = await runNpm(
  "pack",
  join(ROOT, "policy/js"),
  "--pack-destination",
  projectDirectory,
  "--silent",
);
await runNpm("install", resolvePath(tarball.trim()), "--prefix", projectDirectory, "--no-audit");

function assertReplies(replies) {
  assert.ok(cases.length > 0);
  for (const [index, { name, op, reply }] of cases.entries()) assert.deepEqual(replies[index], reply, `${op}: ${name}`);
}

for (const [script, loadExpression] of [
  ["main.mjs", "await import"],
  ["main.cjs", "require"],
]) {
  test(`every vector returns its expected reply in Node, through ${loadExpression}`, async () => {
    const main = `const { replayVectors } = ${loadExpression}("./replay.js"), fs = ${loadExpression}("node:fs");
      console.log(JSON.stringify(replayVectors(JSON.parse(fs.readFileSync(process.argv[2])))));`;
    const { stdout } = await runProgram(process.execPath, [writeProjectFile(script, main), vectorsPath]);
    assertReplies(JSON.parse(stdout));
  });
}

test("every vector returns its expected reply in Chromium without a bundler", async (t) => {
  const packagePath = "/node_modules/@doorward/policy/";
  const { exports } = JSON.parse(readFileSync(resolvePath(`${packagePath}package.json`), "utf8"));
  const imports = { "@doorward/policy": packagePath + exports["."].default };
  writeProjectFile(
    "index.html",
    `<script type="importmap">${JSON.stringify({ imports })}</script><link rel="icon" href="data:,">`,
  );
  const contentTypes = { html: "text/html", js: "text/javascript", json: "application/json", wasm: "application/wasm" };
  const server = createServer(({ url }, response) => {
    response.setHeader("Content-Type", contentTypes[url.split(".").at(-1)]).end(readFileSync(resolvePath(url)));
  }).listen(0, "127.0.0.1");
  t.after(() => server.close());
  await once(server, "listening");
  const browser = await launchChromium();
  t.after(() => browser.close());

  const page = await browser.newPage();
  await page.goto(`http://127.0.0.1:${server.address().port}/index.html`);
  assertReplies(
    await page.evaluate(async () =>
      (await import("/replay.js")).replayVectors(await (await fetch("/vectors.json")).json()),
    ),
  );
});

test("every vector returns its expected reply in workerd, bundled by wrangler's defaults", async (t) => {
  const compatibilityDate = "2025-05-05";
  writeProjectFile(
    "worker.js",
    `import { replayVectors } from "./replay.js";
    export default { fetch: async (request) => Response.json(replayVectors(await request.json())) };`,
  );
  const config = writeProjectFile(
    "wrangler.toml",
    `name = "user"\nmain = "worker.js"\ncompatibility_date = "${compatibilityDate}"`,
  );
  await runProgram(
    join(ROOT, "node_modules/.bin/wrangler"),
    ["deploy", "--dry-run", "--config", config, "--outdir", resolvePath("out")],
    {
      WRANGLER_SEND_METRICS: "false",
      WRANGLER_HIDE_BANNER: "true",
      CLOUDFLARE_CF_FETCH_ENABLED: "false",
    },
  );
  const wasm = readdirSync(resolvePath("out")).find((name) => name.endsWith(".wasm"));
  const miniflare = new Miniflare(
    convertV4MiniflareOptions({
      compatibilityDate,
      modulesRoot: resolvePath("out"),
      modules: [
        { type: "ESModule", path: resolvePath("out/worker.js") },
        { type: "CompiledWasm", path: resolvePath(`out/${wasm}`) },
      ],
      host: "127.0.0.1",
      cf: false,
      telemetry: { enabled: false },
    }),
  );
  t.after(() => miniflare.dispose());
  const response = await fetch(await miniflare.ready, { method: "POST", body: readFileSync(vectorsPath) });
  assertReplies(await response.json());
});

test("type declarations accept valid use and reject invalid use", async () => {
  writeProjectFile(
    "use.ts",
    `import { type Holder, Policy, pollClaim } from "@doorward/policy";
    declare const holder: Holder;
    using policy = new Policy("");
    const decision = policy.decide({ ...holder, call: { scope: "a" }, now: 0 });
    if (decision.ok) decision.scopes satisfies string[];
    // @ts-expect-error: a rejection has no scopes.
    decision.scopes;
    // @ts-expect-error: the key is misspelt.
    policy.prepare(holder).check({ scpoe: "a" }, 0);
    const started = policy.startClaim({ source: "handoff", scopes: [], client_name: null, login_hint: null, now: 0 });
    const polled = started.ok && pollClaim({ claim: started.claim, source: "handoff", now: 0 });
    if (polled && !polled.ok && polled.reason === "slow_down") polled.interval satisfies number;`,
  );
  const compilerOptions = { module: "nodenext", lib: ["es2022"], types: [], strict: true, noEmit: true };
  const config = writeProjectFile("tsconfig.json", JSON.stringify({ compilerOptions, files: ["use.ts"] }));
  const { stdout } = await runProgram(join(ROOT, "node_modules/.bin/tsc"), ["--project", config]).catch(
    (error) => error,
  );
  assert.equal(stdout, "");
});
