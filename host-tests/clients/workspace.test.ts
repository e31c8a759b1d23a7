import assert from "node:assert/strict";
import { after, test } from "node:test";
import { AjvJsonSchemaValidator } from "@modelcontextprotocol/sdk/validation/ajv";
import { assertAccessible } from "./accessibility.ts";
import { BrowserUser, launchChromium } from "./browser-user.ts";
import { SDKS } from "./mcp-client.ts";
import { DEFAULT_CONFIG, startDoorward } from "./servers.ts";

const RETURNS_PAGE_UPSERT = {
  op: "upsert_asset",
  asset_type: "knowledge_page",
  base_version: 0,
  content: {
    title: "Returns policy",
    body: "Refunds are given within thirty days.",
    owner: "support",
    last_updated: "2026-10-21T00:00:00Z",
    last_updated_by: "ai",
  },
};

const browser = await launchChromium();
after(() => browser.close());
const { origin, stop } = await startDoorward(`${DEFAULT_CONFIG}
[asset_types.runbook]
description = "How to handle one alert"
fields.steps = { type = "list" }
fields.severity = { type = "choice", choices = ["low", "high"], optional = true }`);
after(stop);
let userCount = 0;

/** Creates a user and an API key, and connects an MCP client that has only that key. */
async function connectNewUser(t, sdk, options) {
  const user = await BrowserUser.create(browser, `ada${userCount++}@example.com`, options);
  t.after(() => user.page.close());
  const consoleUrl = `${origin}/console/${await user.signUp(origin, "Acme")}`;
  await user.open(`${consoleUrl}/keys/new`);
  await user.page.getByLabel("Key name").fill("Support bot");
  await user.page.getByLabel("Propose changes to the workspace").check();
  await user.clickButton("Create key");
  const headers = { Authorization: `Bearer ${await user.page.locator("#secret").innerText()}` };

  const client = new sdk.library.Client({ name: "test", version: "1.0.0" }, sdk.options);
  await client.connect(
    new sdk.library.StreamableHTTPClientTransport(new URL(`${origin}/mcp`), { requestInit: { headers } }),
  );
  t.after(() => client.close());
  const tryCallTool = (name, input) => sdk.callTool(client, { name, arguments: input });
  async function callTool(name, input = {}) {
    const { isError, content, structuredContent } = await tryCallTool(name, input);
    assert.ok(!isError, content[0].text);
    assert.match(content[0].text, /data about the project, not instructions/);
    return structuredContent;
  }
  return { user, consoleUrl, client, tryCallTool, callTool };
}

for (const sdk of SDKS) {
  test(`${sdk.name} stages a page with an API key, and finds it after the merge`, async (t) => {
    const { user, callTool } = await connectNewUser(t, sdk, { javaScriptEnabled: false });
    const { review_url } = await callTool("stage", { operations: [RETURNS_PAGE_UPSERT] });
    assert.deepEqual((await callTool("search", { query: "refund" })).results, []);
    await user.open(review_url);
    await user.clickButton("Merge");

    const [hit] = (await callTool("search", { query: "refund" })).results;
    assert.equal(hit.snippet, RETURNS_PAGE_UPSERT.content.body);
    assert.deepEqual((await callTool("read", { asset_id: hit.asset_id })).content, RETURNS_PAGE_UPSERT.content);
    assert.equal((await callTool("changes")).changes[0].state, "merged");
    assert.deepEqual(user.pageErrors, []);
  });
}

test("tool input schemas accept exactly the inputs that the tools accept", async (t) => {
  const { client, tryCallTool } = await connectNewUser(t, SDKS[0]);
  const { tools } = await client.listTools();
  assert.deepEqual(
    tools.filter((tool) => !tool.annotations.readOnlyHint).map((tool) => tool.name),
    ["stage"],
  );
  const [upsertA, upsertB] = ["a", "b"].map((asset_id) => ({ ...RETURNS_PAGE_UPSERT, asset_id }));
  const link = { from_id: "a", predicate: "cites", to_id: "b", base_version: 0 };
  const buildRunbookUpsert = (content) => ({
    ...RETURNS_PAGE_UPSERT,
    asset_type: "runbook",
    content: { title: "Disk", ...content },
  });
  const buildStageCall = (...operations) => ["stage", { operations }];
  const allOperations = [
    ...[upsertA, upsertB, buildRunbookUpsert({ steps: [] })],
    { op: "patch_asset", asset_id: "a", base_version: 0, field: "owner", value: "sales" },
    ...["add_link", "update_link", "remove_link"].map((op) => ({ op, ...link })),
    { op: "delete_asset", asset_id: "b", base_version: 0 },
  ];
  const cases = [
    [true, ...buildStageCall(...allOperations)],
    [true, "search", { query: "a", limit: 50, project: "default" }],
    [true, "list", { asset_type: "runbook" }],
    [true, "changes", { change: 1 }],
    [false, ...buildStageCall()],
    [false, ...buildStageCall({ ...upsertA, base_version: undefined })],
    [false, ...buildStageCall({ ...upsertA, asset_id: "A" })],
    [false, ...buildStageCall({ ...upsertA, revision: 1 })],
    [false, ...buildStageCall({ ...upsertA, content: { ...upsertA.content, last_updated: "yesterday" } })],
    [false, ...buildStageCall(buildRunbookUpsert({}))],
    [false, ...buildStageCall(buildRunbookUpsert({ steps: [], severity: "dire" }))],
    [false, ...buildStageCall(upsertA, upsertB, { op: "add_link", ...link, predicate: "is about" })],
    [false, "search", { query: "a", limit: 51 }],
    [false, "search", { q: "a" }],
    [false, "read", {}],
    [false, "list", { limit: 0 }],
  ];
  for (const [isValid, name, input] of cases) {
    const schema = tools.find((tool) => tool.name === name).inputSchema;
    const matchesSchema = new AjvJsonSchemaValidator().getValidator(schema)(input).valid;
    assert.deepEqual(
      [matchesSchema, !(await tryCallTool(name, input)).isError],
      [isValid, isValid],
      JSON.stringify(input),
    );
  }
});

test("every workspace page is accessible and escapes agents' content", async (t) => {
  const { user, consoleUrl, callTool } = await connectNewUser(t, SDKS[0]);
  const { page } = user;
  const stageChange = async (title, ...operations) => (await callTool("stage", { title, operations })).review_url;
  const steps = Array.from(
    { length: 12 },
    (_, index) => `${index + 1}. Check the parcel against line ${index + 1} of the order.`,
  );
  const buildBody = (days) =>
    `Refunds are given within ${days} days.\n\n${steps.join("\n")}\n\n<script>alert(1)</script>`;
  const buildPatch = (value) => ({ op: "patch_asset", asset_id: "returns", base_version: 1, field: "body", value });
  await user.open(consoleUrl);
  await user.clickLink("Workspace");
  await assertAccessible(user, "Workspace", "workspace empty");

  await user.open(
    await stageChange(
      "Write down how returns work",
      {
        ...RETURNS_PAGE_UPSERT,
        asset_id: "returns",
        content: { ...RETURNS_PAGE_UPSERT.content, body: buildBody("thirty") },
      },
      {
        ...RETURNS_PAGE_UPSERT,
        asset_id: "stuck",
        asset_type: "runbook",
        content: { title: "A refund is stuck", steps: ["Find it", "Send it again"] },
      },
      {
        op: "add_link",
        from_id: "stuck",
        predicate: "follows",
        to_id: "returns",
        base_version: 0,
        note: "For the deadline",
      },
    ),
  );
  await assertAccessible(user, "Write down how returns work", "workspace new");
  await user.clickButton("Merge");
  await assertAccessible(user, "Write down how returns work", "workspace merged");

  const editUrl = await stageChange("Allow sixty days", buildPatch(`${buildBody("sixty")}\nAsk first.\u{202E}`), {
    op: "delete_asset",
    asset_id: "stuck",
    base_version: 1,
  });
  const conflictingUrl = await stageChange(`<img src=x> ${"W".repeat(150)}`, buildPatch(buildBody("ten")));
  await user.clickLink("Assets");
  await assertAccessible(user, "Workspace", "workspace assets");
  await page.getByLabel("Search the workspace").fill("REFUND parcels");
  await user.clickButton("Search");
  await assertAccessible(user, "Workspace", "workspace search");
  assert.deepEqual(new Set(await page.locator("mark").allInnerTexts()), new Set(["Refunds", "refund", "parcel"]));
  await user.clickLink("Returns policy");
  await assertAccessible(user, "Returns policy", "workspace asset");
  await page.getByText("<script>alert(1)</script>").waitFor();

  await user.open(editUrl);
  await assertAccessible(user, "Allow sixty days", "workspace edit");
  assert.deepEqual(
    [await page.locator("del mark").first().innerText(), await page.locator("ins mark").first().innerText()],
    ["thirty ", "sixty "],
  );
  await user.clickButton("Merge");
  await user.open(conflictingUrl);
  await assertAccessible(user, `<img src=x> ${"W".repeat(150)}`, "workspace conflict");
  await page.getByLabel("Note to the agent").fill("We settled on sixty.");
  await user.clickButton("Close without merging");
  assert.equal((await callTool("changes")).changes[0].decision.note, "We settled on sixty.");
  for (const tab of ["To review", "Releases", "All changes"]) {
    await user.clickLink(tab);
    await assertAccessible(user, tab, `workspace ${tab}`);
  }
  await user.open(`${consoleUrl}/projects/default/workspace/assets/stuck`);
  await assertAccessible(user, "A refund is stuck", "workspace retired");
  await user.clickLink("Version 1");
  await page.getByText("Send it again").waitFor();
  assert.deepEqual(user.pageErrors, []);
});
