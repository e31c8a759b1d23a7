import assert from "node:assert/strict";
import { after, test } from "node:test";
import { UnauthorizedError } from "@modelcontextprotocol/sdk/client/auth.js";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { BrowserUser, launchChromium } from "./browser-user.ts";
import { listenForCallback } from "./callback.ts";
import { createOAuthProvider } from "./mcp-client.ts";
import { startDoorward } from "./servers.ts";

const browser = await launchChromium();
after(() => browser.close());
const doorward = await startDoorward();
after(doorward.stop);

test("MCP SDK authorizes and calls project_plan, given only a URL", async (t) => {
  const url = new URL("/api/mcp", doorward.origin);
  const callback = await listenForCallback(t);
  const authProvider = createOAuthProvider(callback.uri);
  const transport = new StreamableHTTPClientTransport(url, { authProvider });
  const client = new Client({ name: "test", version: "1.0.0" });
  t.after(() => client.close());

  await client.connect(transport);
  const { tools } = await client.listTools();
  assert.deepEqual(
    tools.map((tool) => tool.name),
    ["project_plan"],
  );
  assert.deepEqual(authProvider.saved, {}, "listing tools must not start authorization");

  await assert.rejects(client.callTool({ name: "project_plan" }), UnauthorizedError);
  const { authorizeUrl } = authProvider.saved;
  assert.equal(authorizeUrl.searchParams.get("resource"), url.href);
  assert.equal(authorizeUrl.searchParams.get("scope"), "eval:read");

  const user = await BrowserUser.create(browser, "ada@example.com");
  await user.approve(authorizeUrl);
  await transport.finishAuth(callback.requestUrls[0].searchParams.get("code"));

  const result = await client.callTool({ name: "project_plan" });
  assert.ok(!result.isError);
  const plan = result.structuredContent;
  assert.deepEqual(JSON.parse(result.content[0].text), plan);
  assert.equal(plan.user.email, "ada@example.com");
  assert.equal(plan.organization.name, "Acme");
  assert.equal(plan.project.id, "default");
  assert.equal(plan.credential.kind, "oauth_client");
  assert.deepEqual(plan.credential.scopes, ["eval:read"]);
});
