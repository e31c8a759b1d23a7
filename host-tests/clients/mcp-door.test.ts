import assert from "node:assert/strict";
import { EventEmitter, once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { McpServer } from "@modelcontextprotocol/server";
import { BrowserUser, launchChromium } from "./browser-user.ts";
import { McpApplication, NEGOTIATING_CLIENT_2, SDK_1, SDKS } from "./mcp-client.ts";
import { buildTextResult, reportProgress, serveMcp } from "./mcp-upstream.ts";
import { DEFAULT_CONFIG, startDoorward, UPSTREAM_SECRET } from "./servers.ts";
import { ROOT, startProgram } from "./subprocess.ts";

const TEST_OPTIONS = { timeout: 60_000 };
const PARTIAL_APPROVAL_LABEL = "Approve only what my role covers";
const CONFIGURED_TOOLS = ["get_caller", "start_run", "finish_run"];
const calls = [];
const runEvents = new EventEmitter();

function createServer() {
  const server = new McpServer({ name: "upstream", version: "1.0.0" });
  const registerTool = (name, handler) =>
    server.registerTool(name, {}, async (context) => {
      calls.push(name);
      return buildTextResult(await handler(context));
    });
  registerTool("get_caller", ({ http, sessionId }) => {
    const getHeader = (name) => http.req.headers.get(name);
    return JSON.stringify({
      email: getHeader("Doorward-Email"),
      authorization: getHeader("Authorization"),
      revision: getHeader("MCP-Protocol-Version"),
      inSession: statefulUpstream.sessions.has(sessionId) || dualModeUpstream.sessions.has(sessionId),
    });
  });
  // Clients call finish_run only after a progress notification, so a door that buffered events would deadlock.
  registerTool("start_run", async (context) => {
    await Promise.all([once(runEvents, "finish"), reportProgress(context, 1, 2)]);
    return "finished";
  });
  registerTool("finish_run", () => String(runEvents.emit("finish")));
  registerTool("drop_database", () => "dropped");
  return server;
}

const statefulUpstream = await serveMcp(createServer, { sessionsOnly: true });
after(statefulUpstream.stop);
const dualModeUpstream = await serveMcp(createServer);
after(dualModeUpstream.stop);

const DOORS = ["private", "public"].flatMap((listing) => [
  { path: `/${listing}/2025`, listing, upstream: statefulUpstream },
  { path: `/${listing}/2026`, listing, upstream: dualModeUpstream },
]);
const formatDoorConfig = ({ path, listing, upstream }) => `
[doors."${path}"]
kind = "mcp"
listing = "${listing}"
upstream = "${upstream.url}"
secret = "UPSTREAM_TOKEN"
tools."get_*" = { scope = "eval:read", cost = "read" }
tools.start_run = { scope = "eval:write" }
tools.finish_run = { scope = "eval:write" }`;
const config =
  DEFAULT_CONFIG.replace(/starts_per_minute = \d+/, "starts_per_minute = 600") + DOORS.map(formatDoorConfig).join("");

const browser = await launchChromium();
after(() => browser.close());
const doorward = await startDoorward(config, { UPSTREAM_TOKEN: UPSTREAM_SECRET });
after(doorward.stop);
const organizationId = await (await BrowserUser.create(browser, "ada@example.com")).signUp(doorward.origin, "Acme");
await doorward.restart(`${config}
[sign_in.join]
"member@example.com" = { organization = "${organizationId}", role = "member" }
"viewer@example.com" = { organization = "${organizationId}", role = "viewer" }`);
const member = await BrowserUser.create(browser, "member@example.com");
const viewer = await BrowserUser.create(browser, "viewer@example.com");

/** Returns the expected result of get_caller for a client that supports revisions up to `newestRevision`. */
function buildExpectedCaller(user, door, newestRevision) {
  const revision = door.upstream === statefulUpstream ? "2025-11-25" : newestRevision;
  const authorization = `Bearer ${UPSTREAM_SECRET}`;
  return { email: user.email, authorization, revision, inSession: revision !== "2026-07-28" };
}

async function connectSignedIn(t, sdk, door, user, decision) {
  const application = await McpApplication.create(t, sdk, doorward.origin + door.path);
  if (door.listing === "private") {
    await application.signIn(user, decision);
  } else {
    await application.connect();
    assert.deepEqual(await application.listToolNames(), CONFIGURED_TOOLS);
    await application.authorize(application.callTool("get_caller"), user, decision);
  }
  assert.equal(application.authProvider.saved.authorizeUrl.searchParams.get("resource"), application.url.href);
  return application;
}

for (const door of DOORS) {
  for (const sdk of SDKS) {
    test(
      `${sdk.name} signs in at ${door.path}, calls tools and receives progress before the result`,
      TEST_OPTIONS,
      async (t) => {
        const application = await connectSignedIn(t, sdk, door, member);
        assert.deepEqual(await application.listToolNames(), CONFIGURED_TOOLS);
        const actualCaller = JSON.parse(await application.callTool("get_caller"));
        assert.deepEqual(actualCaller, buildExpectedCaller(member, door, sdk.revision));

        const progress = Promise.withResolvers();
        const run = application.callTool("start_run", {}, { onprogress: progress.resolve });
        assert.deepEqual(await Promise.race([progress.promise, run]), { progress: 1, total: 2 });
        assert.equal(await application.callTool("finish_run"), "true");
        assert.equal(await run, "finished");
      },
    );
  }

  test(
    `Python client signs in at ${door.path}, calls tools and receives progress before the result`,
    TEST_OPTIONS,
    async (t) => {
      const args = [join(import.meta.dirname, "mcp_client.py"), doorward.origin + door.path];
      const python = await startProgram(join(ROOT, ".tools/python/bin/python"), args, {}, /Open (\S+)\n/);
      t.after(python.stop);
      await member.approve(python.match[1]);
      const { status, output } = await python.exited;
      assert.equal(status, 0, output);
      assert.deepEqual(JSON.parse(output.match(/^\{.*/m)[0]), {
        tools: CONFIGURED_TOOLS,
        caller: buildExpectedCaller(member, door, "2026-07-28"),
        progress: 1,
        run: "finished",
      });
    },
  );
}

for (const sdk of [SDK_1, NEGOTIATING_CLIENT_2]) {
  test(`${sdk.name}: a viewer and a member can list and call only their own tools`, TEST_OPTIONS, async (t) => {
    const door = DOORS.find(({ path }) => path === "/private/2026");
    const memberClient = await connectSignedIn(t, sdk, door, member);
    const viewerClient = await connectSignedIn(t, sdk, door, viewer, PARTIAL_APPROVAL_LABEL);
    assert.deepEqual(await memberClient.listToolNames(), CONFIGURED_TOOLS);
    assert.deepEqual(await viewerClient.listToolNames(), ["get_caller"]);

    calls.length = 0;
    await assert.rejects(viewerClient.callTool("finish_run"), { code: -32602 });
    await assert.rejects(memberClient.callTool("drop_database"), { code: -32602 });
    assert.deepEqual(calls, []);
    assert.deepEqual(
      JSON.parse(await viewerClient.callTool("get_caller")),
      buildExpectedCaller(viewer, door, sdk.revision),
    );
    assert.deepEqual(
      JSON.parse(await memberClient.callTool("get_caller")),
      buildExpectedCaller(member, door, sdk.revision),
    );
    await memberClient.callTool("finish_run");
    assert.deepEqual(calls, ["get_caller", "get_caller", "finish_run"]);
  });

  test(
    `${sdk.name}: a viewer calling a member's tool at a public door gets a step-up challenge`,
    TEST_OPTIONS,
    async (t) => {
      const door = DOORS.find(({ path }) => path === "/public/2026");
      const viewerClient = await connectSignedIn(t, sdk, door, viewer, PARTIAL_APPROVAL_LABEL);
      const { saved } = viewerClient.authProvider;
      assert.equal(saved.tokens.scope, "eval:read");
      calls.length = 0;
      saved.authorizeUrl = undefined;
      await assert.rejects(viewerClient.callTool("finish_run"), sdk.library.UnauthorizedError);
      assert.match(saved.authorizeUrl.searchParams.get("scope"), /eval:write/);
      assert.deepEqual(
        JSON.parse(await viewerClient.callTool("get_caller")),
        buildExpectedCaller(viewer, door, sdk.revision),
      );
      assert.deepEqual(calls, ["get_caller"]);
    },
  );
}

for (const sdk of SDKS) {
  test(`${sdk.name} searches and reads the documentation without signing in`, async (t) => {
    const application = await McpApplication.create(t, sdk, `${doorward.origin}/api/mcp/docs`);
    await application.connect();
    assert.deepEqual((await application.listToolNames()).toSorted(), ["read", "search"]);
    const { results } = JSON.parse(await application.callTool("search", { query: "introspect RFC 7662" }));
    assert.equal(results[0].page, "introspection");
    const { uri, text } = JSON.parse(await application.callTool("read", { page: results[0].page }));
    assert.equal(text, readFileSync(join(ROOT, "docs/introspection.md"), "utf8"));

    const { resources } = await application.client.listResources();
    assert.equal(resources.find((resource) => resource.uri === uri).title, "Introspection");
    const { contents } = await application.client.readResource({ uri });
    assert.deepEqual(contents, [{ uri, mimeType: "text/markdown", text }]);
    assert.deepEqual(application.authProvider.saved, {});
  });
}
