import assert from "node:assert/strict";
import { test } from "node:test";
import { BrowserUser, launchChromium } from "./browser-user.ts";
import { McpApplication, SDKS } from "./mcp-client.ts";
import { DEFAULT_CONFIG, HOST, startWorker } from "./servers.ts";

const clientMetadataUrl = "https://client.example.com/oauth/client.json";
const METADATA_DOCUMENT = {
  client_id: clientMetadataUrl,
  client_name: "Documented client",
  // The URI has no port, because the client listens on an ephemeral one.
  redirect_uris: ["http://127.0.0.1/callback"],
  token_endpoint_auth_method: "none",
};

const skip = HOST === "spin" && "SKIPPED: only Miniflare can mock a public host";

test("MCP clients sign in with a Client ID Metadata Document, which is fetched once", { skip }, async (t) => {
  const outboundRequests = [];
  const outboundService = (request) => {
    outboundRequests.push(`${request.method} ${request.url}`);
    return Response.json(METADATA_DOCUMENT);
  };
  const { origin, stop } = await startWorker(DEFAULT_CONFIG, { outboundService });
  t.after(stop);
  const browser = await launchChromium();
  t.after(() => browser.close());
  const user = await BrowserUser.create(browser, "ada@example.com");

  for (const sdk of SDKS) {
    await t.test(sdk.name, async (t) => {
      const application = await McpApplication.create(t, sdk, `${origin}/api/mcp`, { clientMetadataUrl });
      await application.connect();
      await application.authorize(application.callTool("project_plan"), user);
      assert.equal(application.authProvider.saved.authorizeUrl.searchParams.get("client_id"), clientMetadataUrl);
      const plan = JSON.parse(await application.callTool("project_plan"));
      assert.equal(plan.user.email, "ada@example.com");
      assert.deepEqual(plan.credential.scopes, ["eval:read"]);
    });
  }
  assert.deepEqual(outboundRequests, [`GET ${clientMetadataUrl}`]);
});
