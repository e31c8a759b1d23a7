import assert from "node:assert/strict";
import { after, test } from "node:test";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { BrowserUser, launchChromium } from "./browser-user.ts";
import { startDoorward } from "./servers.ts";
import { grantApiKey, Terminal } from "./terminal.ts";

const browser = await launchChromium();
after(() => browser.close());
const { origin, stop } = await startDoorward();
after(stop);
const user = await BrowserUser.create(browser, "ada@example.com");
const key = await grantApiKey(user, origin, ["context:assets"]);
const terminal = new Terminal({ DOORWARD_URL: origin, DOORWARD_API_KEY: key });

const buildPageUpsert = (title) => ({
  op: "upsert_asset",
  asset_type: "knowledge_page",
  base_version: 0,
  content: {
    title,
    body: "Thirty days.",
    owner: "support",
    last_updated: "2027-01-01T00:00:00Z",
    last_updated_by: "ai",
  },
});

test("stage creates a change request from a file's operations", async () => {
  const changeJson = JSON.stringify({ title: "Returns", operations: [buildPageUpsert("Rückgabe, 返品")] }, null, 2);
  terminal.writeFile("change.json", `\uFEFF${changeJson.replaceAll("\n", "\r\n")}`);
  const { change, review_url } = await terminal.runCliJson("stage change.json");
  const stdinOptions = { input: JSON.stringify([buildPageUpsert("Shipping")]) };
  assert.ok((await terminal.runCli(`stage - --change ${change}`, 0, stdinOptions)).includes(review_url));

  await user.open(review_url);
  const pageText = await user.page.getByRole("main").innerText();
  for (const text of ["Returns", "Rückgabe, 返品", "Shipping"]) assert.ok(pageText.includes(text), pageText);
});

test("stage prints the deployment's error message", async () => {
  const input = JSON.stringify([{ ...buildPageUpsert("Returns"), asset_type: "poem" }]);
  assert.match(await terminal.runCli("stage -", 6, { input }), /poem/);
  assert.match(await terminal.runCli("stage -", 3, { input: "[\n{},\n]" }), /trailing comma at line 3/);
});

test("connect prints a configuration that reaches the workspace", async (t) => {
  const { text } = await terminal.runCliJson("connect cursor");
  assert.ok(!text.includes(key));
  const { url, headers } = JSON.parse(text.replace(/\$\{env:DOORWARD_API_KEY\}/, key)).mcpServers.doorward;
  const client = new Client({ name: "test", version: "1" });
  await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } }));
  t.after(() => client.close());
  assert.ok((await client.listTools()).tools.some(({ name }) => name === "stage"));
});
