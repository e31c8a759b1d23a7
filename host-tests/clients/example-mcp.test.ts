import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { BrowserUser, launchChromium } from "./browser-user.ts";
import { CurlExamples } from "./curl.ts";
import { McpApplication, SDKS } from "./mcp-client.ts";
import { startExample } from "./servers.ts";
import { ROOT } from "./subprocess.ts";

// The test runs the guide's commands. Only the ports differ, so that tests can run concurrently.
const guideSource = readFileSync(join(ROOT, "docs/mcp-server.md"), "utf8");
const [, variable, key, program] = guideSource.match(/^(\w+)=(\S+) \.\/dev run node (\S+)$/m);
const [, configFile] = guideSource.match(new RegExp(`^${variable}=${key} \\./dev serve --config (\\S+)$`, "m"));

const browser = await launchChromium();
after(() => browser.close());
const example = await startExample({ program, configFile, secrets: { [variable]: key } });
after(example.stop);
const guide = guideSource.replaceAll("http://127.0.0.1:8790", example.origin);
const user = await BrowserUser.create(browser, "ada@example.com");

test("guide's configuration matches the example's file", () => {
  const file = readFileSync(join(ROOT, configFile), "utf8");
  assert.equal(guide.match(/```toml\n(.*?)```/s)[1], file.replace(/^#.*\n\n/, ""));
});

test("every curl example in the guide succeeds", async () => {
  const examples = new CurlExamples(guide, example.origin);
  const { body: started } = await examples.run(/agent-setup\/start/);
  await user.approve(started.verification_uri_complete, started.user_code);
  const { body: granted } = await examples.run(/agent-setup\/poll/, started);

  const { body: listed } = await examples.run(/tools\/list/, granted);
  assert.deepEqual(
    listed.result.tools.map((tool) => tool.name),
    ["list_notes"],
  );
  assert.equal((await examples.run(/add_note/, granted)).body.error.code, -32602);
  assert.deepEqual((await examples.run(/list_notes/, granted)).body.result.content, [{ type: "text", text: "[]" }]);
  assert.deepEqual([...examples.unexecuted], []);
});

test("each MCP client reaches the documented tools from the guide's URL", async (t) => {
  const notes = [];
  for (const sdk of SDKS) {
    const application = await McpApplication.create(t, sdk, guide.match(/the URL `(\S+)`/)[1]);
    await application.signIn(user);
    assert.deepEqual(await application.listToolNames(), ["list_notes", "add_note"]);
    assert.equal(await application.callTool("add_note", { text: sdk.name }), `Added note ${notes.push(sdk.name)}.`);
    await assert.rejects(application.callTool("erase_notes"), { code: -32602 });
    assert.deepEqual(JSON.parse(await application.callTool("list_notes")), notes);
  }
});

test("example server returns 401 without its API key", async () => {
  const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "ping" });
  const headers = { "Content-Type": "application/json", Accept: "application/json, text/event-stream" };
  const sendPing = (extraHeaders) =>
    fetch(example.upstream, { method: "POST", headers: { ...headers, ...extraHeaders }, body });
  assert.equal((await sendPing()).status, 401);
  assert.equal((await sendPing({ Authorization: "Bearer wrong" })).status, 401);
  assert.equal((await sendPing({ Authorization: `Bearer ${key}` })).status, 200);
});
