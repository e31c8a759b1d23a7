import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { BrowserUser, launchChromium } from "./browser-user.ts";
import { CurlExamples } from "./curl.ts";
import { reserveFreePort } from "./port.ts";
import { DEFAULT_CONFIG, HOST } from "./servers.ts";
import { createTemporaryDirectory, ROOT, startProgram } from "./subprocess.ts";
import { Terminal } from "./terminal.ts";

const README = readFileSync(join(ROOT, "README.md"), "utf8");

test("README's quick start ends in a guarded call", async (t) => {
  const quickStart = README.split("\n").slice(0, 30).join("\n");
  const [serveCommand] = quickStart.match(/^\.\/dev [^#\n]*/m);
  // A separate port and state directory avoid a conflict with the developer's own server.
  const port = await reserveFreePort();
  const isolationFlags = `--host ${HOST} --port ${port} --state ${createTemporaryDirectory()}`;
  const server = await startProgram(
    "bash",
    ["-c", `cd '${ROOT}' && exec ${serveCommand} ${isolationFlags}`],
    process.env,
    /is ready/,
  );
  t.after(server.stop);
  const browser = await launchChromium();
  t.after(() => browser.close());

  const origin = `http://127.0.0.1:${port}`;
  const examples = new CurlExamples(quickStart.replaceAll("http://127.0.0.1:8790", origin), origin);
  const { body: started } = await examples.run(/agent-setup\/start/);
  await (await BrowserUser.create(browser, "ada@example.com")).approve(
    started.verification_uri_complete,
    started.user_code,
  );
  const { body: key } = await examples.run(/agent-setup\/poll/, started);
  const { body: response } = await examples.run(/project_plan/, key);
  assert.equal(response.result.structuredContent.user.email, "ada@example.com");
  assert.equal((await examples.run(/project_plan/, { api_key: "" })).status, 401);
  assert.deepEqual([...examples.unexecuted], []);
});

test("README's door configuration passes the README's commands", async () => {
  const terminal = new Terminal();
  terminal.writeFile("doorward.toml", DEFAULT_CONFIG + README.match(/```toml\n(.*?)```/s)[1]);
  terminal.writeFile("doorward.gate.toml", readFileSync(join(ROOT, "doorward.gate.toml")));
  const [checkCommand, gateCommand] = README.match(/(?<=^doorward )[^#\n]*\w(?= +#)/gm);
  assert.match(await terminal.runCli(checkCommand), /GET \/api\/evals +eval:read +read +viewer/);
  assert.match(await terminal.runCli(gateCommand), /3 of 3/);
});

test("every relative link in the README names an existing file", () => {
  const paths = README.match(/(?<=\]\(|src=")[^)"#:]+(?=[)"#])/g);
  assert.ok(paths.length > 10);
  assert.deepEqual(
    paths.filter((path) => !existsSync(join(ROOT, path))),
    [],
  );
});
