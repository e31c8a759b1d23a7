import assert from "node:assert/strict";
import { after, test } from "node:test";
import { BrowserUser, launchChromium } from "./browser-user.ts";
import { CurlExamples } from "./curl.ts";
import { startDoorward } from "./servers.ts";

const browser = await launchChromium();
after(() => browser.close());
const doorward = await startDoorward();
after(doorward.stop);
const guide = await (await fetch(`${doorward.origin}/auth.md`)).text();

test("every curl example in /auth.md succeeds", async (t) => {
  const examples = new CurlExamples(guide, doorward.origin);
  const user = await BrowserUser.create(browser, "person@example.com");

  async function runExample(expectedStatus, pattern, values) {
    const response = await examples.run(pattern, values);
    assert.equal(response.status, expectedStatus, `${pattern}: ${JSON.stringify(response.body)}`);
    return response.body;
  }
  const getCredentialKind = async (token) => (await runExample(200, /\/api\/me/, { token })).credential.kind;

  await t.test("registration", async () => {
    const client = await runExample(201, /\/oauth\/register/);
    assert.deepEqual(client.redirect_uris, ["http://127.0.0.1/callback"]);
    assert.equal(client.token_endpoint_auth_method, "none");
  });

  await t.test("the device grant", async () => {
    const started = await runExample(200, /\/oauth\/device\/authorization/);
    await user.approve(started.verification_uri, started.user_code);
    const { access_token } = await runExample(200, /grant-type:device_code/, started);
    assert.equal(await getCredentialKind(access_token), "cli_session");
  });

  await t.test("service_auth, with a renewed code and the assertion", async () => {
    const started = await runExample(200, /\/oauth\/identity/);
    const { claim_attempt } = await runExample(200, /\/oauth\/claim/, started);
    await user.approve(claim_attempt.verification_uri, claim_attempt.user_code);
    const redeemed = await runExample(200, /grant-type:claim/, started);
    assert.equal(await getCredentialKind(redeemed.access_token), "service_auth");
    const exchanged = await runExample(200, /grant-type:jwt-bearer/, redeemed);
    assert.equal(exchanged.access_token, redeemed.access_token);
  });

  await t.test("the JSON handoff, and revocation", async () => {
    const started = await runExample(200, /agent-setup\/start/);
    await runExample(202, /agent-setup\/poll/, started);
    await user.approve(started.verification_uri, started.user_code);
    const { api_key: token } = await runExample(200, /agent-setup\/poll/, started);
    assert.equal(await getCredentialKind(token), "api_key");
    await runExample(200, /\/oauth\/revoke/, { token });
    await runExample(401, /\/api\/me/, { token });
  });

  assert.deepEqual([...examples.unexecuted], [], "every example must be run by a subtest");
});

test("every table row in /auth.md has its header's column count", () => {
  const countColumns = (row) => row.split("|").length - 2;
  for (const table of guide.match(/(?:^ *\|.*\n?)+/gm)) {
    const [headerRow, ...rows] = table.trim().split("\n");
    assert.deepEqual(
      rows.filter((row) => countColumns(row) !== countColumns(headerRow)),
      [],
    );
  }
});
