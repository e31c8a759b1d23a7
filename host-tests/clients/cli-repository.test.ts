import assert from "node:assert/strict";
import { after, test } from "node:test";
import { Agent } from "./agent.ts";
import { BrowserUser, launchChromium } from "./browser-user.ts";
import { DEFAULT_CONFIG, startDoorward, startHttpServer } from "./servers.ts";
import { grantApiKey, Terminal } from "./terminal.ts";

let upstreamCallCount = 0;
const upstream = await startHttpServer((_, response) => response.end(String(++upstreamCallCount)));
after(upstream.stop);
const CONFIG = `${DEFAULT_CONFIG}
[doors."/api"]
kind = "http"
upstream = "${upstream.origin}"
routes."POST /evals" = { scope = "eval:write" }`;
const DRIFTED_CONFIG = CONFIG.replace(
  '"POST /evals" = { scope = "eval:write" }',
  '"POST /evals" = { scope = "eval:read" }',
);
const buildExpectation = (decision, role) => `[[${decision}]]\nrole = "${role}"\nroute = "POST /api/evals"\n`;

const browser = await launchChromium();
after(() => browser.close());
const doorward = await startDoorward(CONFIG);
after(doorward.stop);
const { origin } = doorward;
const ada = await BrowserUser.create(browser, "ada@example.com");
const sessionToken = await ada.grantToken(origin, "eval:read repo:link");
const key = await grantApiKey(ada, origin, ["repo:link"]);

const createTerminal = (token) => new Terminal({ DOORWARD_URL: origin, DOORWARD_API_KEY: token });

async function initRepository(remote, terminal = createTerminal(sessionToken)) {
  await terminal.runGit("init --initial-branch=main");
  if (remote) await terminal.runGit(`remote add origin ${remote}`);
  terminal.writeFile("doorward.toml", CONFIG);
  terminal.writeFile("doorward.gate.toml", buildExpectation("deny", "viewer"));
  return terminal;
}

async function getStatusStates(terminal, flags = "", options = {}) {
  const status = await terminal.runCliJson(`status${flags}`, 0, options);
  return ["identity", "link", "checkout", "snapshot", "gate", "server"].map((part) => status[part].state).join(" ");
}

function sendRequest(method, path, token, body) {
  const headers = { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) };
  return fetch(origin + path, { method, headers, body: body && JSON.stringify(body) });
}

test("link survives a restart, omits the password and appears in project_plan", async () => {
  const terminal = await initRepository("https://ada:hunter2@git.example.com/acme/api.git", new Terminal());
  const commit = await terminal.commitAll("first");
  assert.equal(await getStatusStates(terminal), "logged_out unknown unknown unknown ready unknown");
  await terminal.login(await BrowserUser.create(browser, "bo@example.com"), origin);
  const getLinkPlan = async () => {
    const message = { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: "project_plan" } };
    const { result } = await (await sendRequest("POST", "/api/mcp", terminal.getSavedToken(origin), message)).json();
    const { links, steps } = result.structuredContent;
    return { links, done: steps.find(({ id }) => id === "link").done };
  };
  assert.equal(await getStatusStates(terminal), "logged_in not_linked unknown none ready not_linked");
  assert.deepEqual(await getLinkPlan(), { links: [], done: false });

  const link = await terminal.runCliJson("link");
  assert.deepEqual([link.repository, link.root, link.snapshot.commit], ["git.example.com/acme/api", ".", commit]);
  await doorward.restart(CONFIG);
  await terminal.runGit("remote set-url origin git@git.example.com:acme/api");
  assert.equal(await getStatusStates(terminal, " --check"), "logged_in linked same pinned ready ready");
  assert.deepEqual(await getLinkPlan(), { links: [link], done: true });

  await terminal.runCli("unlink");
  assert.deepEqual(await getLinkPlan(), { links: [], done: false });
});

test("moving a branch changes neither the link nor its pinned commit", async () => {
  const terminal = await initRepository("https://git.example.com/acme/moves");
  const [firstCommit, pinnedCommit] = [await terminal.commitAll("first"), await terminal.commitAll("second")];
  const headCommit = await terminal.commitAll("third");
  await terminal.runGit(`checkout ${pinnedCommit}`);
  assert.match(await terminal.runCli("link"), new RegExp(`pinned to ${pinnedCommit}`));
  assert.equal(await getStatusStates(terminal), "logged_in linked same pinned ready ready");
  assert.equal(await getStatusStates(terminal, " --commit main"), "logged_in linked same pinned ready other_commit");

  await terminal.runGit("checkout main");
  assert.equal(await getStatusStates(terminal), "logged_in linked ahead pinned ready other_commit");
  assert.equal(
    await getStatusStates(terminal, ` --commit ${pinnedCommit}`),
    "logged_in linked ahead pinned ready ready",
  );
  const { checkout, snapshot, server } = await terminal.runCliJson("status --check", 1);
  assert.deepEqual([checkout.ahead, checkout.behind, snapshot.commit, server.commit], [1, 0, pinnedCommit, headCommit]);

  await terminal.runGit(`checkout ${firstCommit}`);
  assert.equal(await getStatusStates(terminal), "logged_in linked behind pinned ready other_commit");
  await terminal.commitAll("aside");
  assert.equal(await getStatusStates(terminal), "logged_in linked diverged pinned ready other_commit");

  // This shallow clone does not contain the pinned commit.
  await terminal.runGit(`clone --depth=1 --branch=main file://${terminal.directory} shallow`);
  const shallowStates = await getStatusStates(terminal, " --repository git.example.com/acme/moves", { cwd: "shallow" });
  assert.equal(shallowStates, "logged_in linked unknown pinned ready other_commit");

  await terminal.runGit(`branch ${firstCommit.slice(0, 8)} main`);
  assert.match(await terminal.runCli(`link --commit ${firstCommit.slice(0, 8)}`, 3), /names a branch/);
  assert.match(await terminal.runCli(`link --commit ${"f".repeat(40)}`, 3), /has no commit/);
  assert.equal((await terminal.runCliJson("status")).snapshot.commit, pinnedCommit);
});

test("gate state reads the working tree, and server state reads the commit", async () => {
  const terminal = await initRepository();
  const firstCommit = await terminal.commitAll("first");
  assert.equal((await terminal.runCliJson("link")).repository, `local/${firstCommit}`);
  terminal.writeFile("doorward.toml", DRIFTED_CONFIG);
  assert.equal(await getStatusStates(terminal), "logged_in linked same pinned failing ready");
  assert.equal((await terminal.runCliJson("status")).checkout.dirty, true);

  terminal.writeFile("doorward.gate.toml", buildExpectation("allow", "viewer"));
  await terminal.commitAll("drift");
  await terminal.runCli("link");
  assert.equal(await getStatusStates(terminal), "logged_in linked same pinned ready failing");
});

test("each repository root has its own link, found from any subdirectory", async () => {
  const terminal = await initRepository("https://git.example.com/acme/mono");
  await terminal.commitAll("first");
  terminal.writeFile("dienste/größe & 世界/doorward.toml", CONFIG);
  terminal.writeFile("dienste/größe & 世界/src/main.ts", "");
  const nestedOptions = { cwd: "dienste/größe & 世界/src" };
  assert.match(await terminal.runCli("link", 3, nestedOptions), /commit it first/);
  await terminal.commitAll("second");
  assert.equal((await terminal.runCliJson("link", 0, nestedOptions)).root, "dienste/größe & 世界");
  assert.equal(await getStatusStates(terminal, "", nestedOptions), "logged_in linked same pinned missing ready");
  assert.equal(await getStatusStates(terminal), "logged_in not_linked unknown none ready not_linked");
});

test("changing a link requires a cli_session with repo:link in the same project", async () => {
  const terminal = await initRepository("https://git.example.com/acme/guarded");
  await terminal.commitAll("first");
  await terminal.runCli("link");
  assert.match(await terminal.runCli("link --project other", 6), /no such organization or project/);

  terminal.variables.DOORWARD_API_KEY = key;
  assert.equal(await getStatusStates(terminal), "logged_in linked same pinned ready ready");
  for (const command of ["link", "unlink"]) assert.match(await terminal.runCli(command, 5), /cli_session/);

  const otherOrganizationToken = await (await BrowserUser.create(browser, "cy@example.com")).grantToken(
    origin,
    "eval:read",
  );
  terminal.variables.DOORWARD_API_KEY = otherOrganizationToken;
  assert.equal(await getStatusStates(terminal), "logged_in not_linked unknown none ready not_linked");
  const linkBody = { repository: "a/b", root: ".", commit: "a".repeat(40) };
  assert.equal(
    (await sendRequest("POST", "/api/doorward/projects/default/link", otherOrganizationToken, linkBody)).status,
    403,
  );
});

test("server rejects a branch, a URL, an unsafe root and a 51st link", async () => {
  const token = await (await BrowserUser.create(browser, "di@example.com")).grantToken(origin, "repo:link");
  const createLink = async (overrides) => {
    const body = { repository: "a/b", root: ".", commit: "a".repeat(40), ...overrides };
    return (await sendRequest("POST", "/api/doorward/projects/default/link", token, body)).status;
  };
  for (const overrides of [
    { commit: "main" },
    { commit: "a".repeat(12) },
    { repository: "https://ada:hunter2@git.example.com/a" },
    { repository: "a\nb" },
    { root: "../up" },
    { root: "" },
    { root: "x".repeat(501) },
  ]) {
    assert.equal(await createLink(overrides), 400, JSON.stringify(overrides));
  }
  for (let root = 0; root < 50; root++) assert.equal(await createLink({ root: String(root) }), 200);
  assert.equal(await createLink({ root: "50" }), 409);
  assert.equal(await createLink({ root: "0", commit: "b".repeat(64) }), 200);
});

test("gate passes only if the deployment agrees, and calls no upstream", async () => {
  const ci = await initRepository("", createTerminal(key));
  ci.writeFile(
    "doorward.gate.toml",
    (buildExpectation("deny", "viewer") + buildExpectation("allow", "member")).repeat(125),
  );
  assert.match(await ci.runCli("gate"), /250 of 250 expectations are met, and the deployment decides each the same/);

  ci.writeFile("doorward.toml", DRIFTED_CONFIG.replace("[roles]", '[roles]\nauditor = { scopes = ["eval:read"] }'));
  ci.writeFile("doorward.gate.toml", buildExpectation("allow", "viewer") + buildExpectation("allow", "auditor"));
  await ci.runCli("gate --offline");
  const output = await ci.runCli("gate", 1);
  assert.match(
    output,
    /toml:1: viewer may call POST \/api\/evals\n.*\n +the deployment denies it: it needs eval:write/,
  );
  assert.match(output, /toml:4: .*\n.*\n +the deployment denies it: there is no role 'auditor'/);
  assert.equal(upstreamCallCount, 0);
});

test("gate endpoint requires repo:link and rejects a single-door token", async () => {
  const postPolicyTests = async (token, count = 1) => {
    const cases = Array(count).fill({ role: "viewer", scope: "eval:read" });
    return (await sendRequest("POST", "/api/doorward/gate", token, { organization: "org_example", cases })).status;
  };
  const grantOAuthToken = async (resource) => {
    const grant = await new Agent(origin).startCodeGrant(`${upstream.origin}/callback`, { scope: "repo:link" });
    await ada.approve(`${grant.url}&resource=${origin}${resource}`);
    return (await grant.redeemCode(new URL(ada.page.url()).searchParams.get("code"))).access_token;
  };
  assert.equal(await postPolicyTests(undefined), 401);
  assert.equal(await postPolicyTests(await ada.grantToken(origin, "eval:read")), 403);
  assert.equal(await postPolicyTests(await grantOAuthToken("/api/mcp")), 401);
  assert.equal(await postPolicyTests(await grantOAuthToken("")), 200);
  assert.equal(await postPolicyTests(key, 101), 400);
});
