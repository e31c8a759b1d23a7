import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { BrowserUser, launchChromium } from "./browser-user.ts";
import { CurlExamples } from "./curl.ts";
import { startExample, UPSTREAM_SECRET } from "./servers.ts";
import { ROOT } from "./subprocess.ts";

const browser = await launchChromium();
after(() => browser.close());
const example = await startExample();
after(example.stop);

/** Calls the example API directly, with the headers that the door adds. */
function callUpstream(path, { body, organization = "org_a", project = "default", secret = UPSTREAM_SECRET } = {}) {
  const headers = {
    Authorization: `Bearer ${secret}`,
    "Doorward-Organization": organization,
    "Doorward-Project": project,
    "Doorward-Email": "ada@example.com",
  };
  return fetch(example.upstream + path, { method: body === undefined ? "GET" : "POST", headers, body });
}

test("every curl example in the example's README succeeds", async () => {
  const readme = readFileSync(join(ROOT, "examples/api/README.md"), "utf8");
  const examples = new CurlExamples(readme.replaceAll("http://127.0.0.1:8790", example.origin), example.origin);
  const { body: started } = await examples.run(/agent-setup\/start/);
  const user = await BrowserUser.create(browser, "ada@example.com");
  await user.approve(started.verification_uri_complete, started.user_code);
  const { body: key } = await examples.run(/agent-setup\/poll/, started);

  const expectedEval = { id: 1, name: "smoke", author: "ada@example.com" };
  assert.deepEqual(await examples.run(/evals .* --json/, key), { status: 201, body: expectedEval });
  const { body: listed } = await examples.run(/evals .*>'$/, key);
  assert.deepEqual(listed, { organization: key.organization.id, project: "default", evals: [expectedEval] });
  assert.equal((await examples.run(/traces/, key)).status, 403);
  assert.deepEqual([...examples.unexecuted], []);
});

test("example API rejects a request without the door's headers", async () => {
  assert.equal((await fetch(`${example.upstream}/evals`)).status, 401);
  assert.equal((await callUpstream("/evals", { secret: "wrong" })).status, 401);
  assert.equal((await callUpstream("/evals", { organization: "" })).status, 400);
  assert.equal((await callUpstream("/evals")).status, 200);
});

test("example API isolates organizations and projects", async () => {
  const countEvals = async (caller) => (await (await callUpstream("/evals", caller)).json()).evals.length;
  const body = '{"name":"private"}';
  assert.equal((await callUpstream("/evals", { organization: "org_b", body })).status, 201);
  assert.equal(await countEvals({ organization: "org_b" }), 1);
  assert.equal(await countEvals({ organization: "org_c" }), 0);
  assert.equal(await countEvals({ organization: "org_b", project: "other" }), 0);
  assert.equal((await callUpstream("/projects/other/traces", { organization: "org_b", body })).status, 404);
});

test("example API rejects invalid input", async () => {
  for (const body of ["", "{", "null", "[]", "7", "{}", '{"name":7}', '{"name":" "}']) {
    assert.equal((await callUpstream("/evals", { body })).status, 400, body);
  }
  assert.equal((await callUpstream("/evals", { body: JSON.stringify({ name: "x".repeat(1 << 20) }) })).status, 413);
  assert.equal((await callUpstream("/unknown")).status, 404);
  assert.deepEqual((await (await callUpstream("/evals")).json()).evals, []);
});
