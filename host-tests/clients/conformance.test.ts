import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { globSync, readFileSync } from "node:fs";
import { request as send } from "node:http";
import { join } from "node:path";
import { after, test } from "node:test";
import { BrowserUser, launchChromium } from "./browser-user.ts";
import { serveConformanceUpstream } from "./conformance-upstream.ts";
import { reserveFreePort } from "./port.ts";
import { DEFAULT_CONFIG, startDoorward, startHttpServer } from "./servers.ts";
import { createTemporaryDirectory, ROOT, startProgram } from "./subprocess.ts";

const SUITE_PATH = join(ROOT, "node_modules/.bin/conformance");
const CONFORMANCE_PAGE = readFileSync(join(ROOT, "docs/conformance.md"), "utf8");
const RESULTS_DIRECTORY = createTemporaryDirectory();
const TEST_OPTIONS = { timeout: 180_000 };

const upstream = await serveConformanceUpstream();
after(upstream.stop);
const browser = await launchChromium();
after(() => browser.close());
const doorward = await startDoorward(`${DEFAULT_CONFIG}
[doors."/tools"]
kind = "mcp"
upstream = "${upstream.url}"
tools."*" = { scope = "eval:read", cost = "read" }
methods."*" = { scope = "eval:read", cost = "read" }
methods."roots/list" = { scope = "eval:read", cost = "read" }

[clients.conformance]
name = "Conformance suite"
redirect_uris = ["http://127.0.0.1/callback"]`);
after(doorward.stop);
const user = await BrowserUser.create(browser, "ada@example.com");

/** Starts a proxy that adds `token` to each request, because the suite cannot send one. */
async function startTokenProxy(token) {
  const server = await startHttpServer((request, response) => {
    const headers = { ...request.headers, authorization: `Bearer ${token}` };
    // One of the suite's checks sends a foreign Host header, which must reach the door.
    if (server.origin === `http://${headers.host}`) delete headers.host;
    const options = { method: request.method, headers, agent: false };
    const forwarded = send(doorward.origin + request.url, options, (doorResponse) => {
      response.writeHead(doorResponse.statusCode, doorResponse.headers).flushHeaders();
      doorResponse.on("error", () => response.destroy()).pipe(response);
    });
    forwarded.on("error", () => response.destroy());
    response.on("close", () => forwarded.destroy());
    request.pipe(forwarded);
  });
  return server;
}

/** Runs the suite, and returns each scenario's checks. `onReady` receives the first match of `readyPattern`. */
async function runSuite(t, args, readyPattern = /./, onReady = () => {}) {
  const directory = join(RESULTS_DIRECTORY, randomUUID());
  const suite = await startProgram(
    process.execPath,
    [SUITE_PATH, ...args, "--output-dir", directory],
    {},
    readyPattern,
  );
  t.after(suite.stop);
  await onReady(suite.match[0]);
  await suite.exited;
  return new Map(
    globSync("*/checks.json", { cwd: directory }).map((file) => [
      file.replace(/^server-|-\d{4}-\d\d-\d\dT.*/g, ""),
      JSON.parse(readFileSync(join(directory, file), "utf8")),
    ]),
  );
}

function filterByStatus(checks, ...statuses) {
  return checks.filter(({ status }) => statuses.includes(status));
}

function listPassingScenarios(results) {
  const isPassing = (checks) =>
    filterByStatus(checks, "SUCCESS").length > 0 && filterByStatus(checks, "FAILURE").length === 0;
  return [...results.keys()].filter((name) => isPassing(results.get(name))).toSorted();
}

/** Returns the numbers in the row of docs/conformance.md that starts with `label`. */
function getDocumentedCounts(label) {
  const row = CONFORMANCE_PAGE.split("\n").find((line) => line.startsWith(`| ${label} |`));
  return row.split("|").slice(2, -1).map(Number);
}

test("the authorization server scenarios pass", TEST_OPTIONS, async (t) => {
  const args = ["authorization", "--url", doorward.origin, "--client-id", "conformance"];
  args.push("--resource", `${doorward.origin}/tools`, "--port", String(await reserveFreePort()));
  const results = await runSuite(t, args, /^http\S+\/oauth\/authorize\S+(?=\n)/m, (url) => user.approve(url));
  assert.deepEqual(filterByStatus([...results.values()].flat(), "FAILURE", "WARNING"), []);
  assert.deepEqual([results.size, listPassingScenarios(results).length], getDocumentedCounts("Authorization server"));
});

for (const revision of ["2025-11-25", "2026-07-28"]) {
  test(`every ${revision} scenario that the upstream passes also passes through the door`, TEST_OPTIONS, async (t) => {
    const door = await startTokenProxy(await user.grantToken(doorward.origin, "eval:read"));
    t.after(door.stop);
    const runServerSuite = (url) => runSuite(t, ["server", "--url", url, "--suite", "all", "--spec-version", revision]);
    // The runs are sequential, because each would receive the other's notifications.
    const directResults = await runServerSuite(upstream.url);
    const doorResults = await runServerSuite(`${door.origin}/tools`);

    const listFailuresAndWarnings = (results, name) =>
      filterByStatus(results.get(name), "FAILURE", "WARNING").map(({ id, errorMessage }) => `${id}: ${errorMessage}`);
    for (const name of directResults.keys()) {
      assert.deepEqual(listFailuresAndWarnings(directResults, name), [], `${name}, directly`);
    }
    const listSuccesses = (results, name) => filterByStatus(results.get(name), "SUCCESS").map(({ id }) => id);
    const regressions = [...directResults.keys()].flatMap((name) => {
      const checks = listSuccesses(directResults, name).filter((id) => !listSuccesses(doorResults, name).includes(id));
      const isRegression =
        checks.length > 0 ||
        (listPassingScenarios(directResults).includes(name) && !listPassingScenarios(doorResults).includes(name));
      return isRegression ? [{ name, checks, failures: listFailuresAndWarnings(doorResults, name) }] : [];
    });
    assert.deepEqual(regressions, []);
    assert.deepEqual(
      [directResults.size, listPassingScenarios(directResults).length, listPassingScenarios(doorResults).length],
      getDocumentedCounts(revision),
    );
  });
}
