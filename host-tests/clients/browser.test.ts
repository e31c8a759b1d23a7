import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { after, test } from "node:test";
import { assertAccessible } from "./accessibility.ts";
import { Agent } from "./agent.ts";
import { BrowserUser, launchChromium } from "./browser-user.ts";
import { listenForCallback } from "./callback.ts";
import { DEFAULT_CONFIG, startDoorward } from "./servers.ts";

const PARTIAL_APPROVAL_LABEL = "Approve only what my role covers";

const browser = await launchChromium();
after(() => browser.close());
const doorward = await startDoorward();
after(doorward.stop);
const agent = new Agent(doorward.origin);

/** Returns a user who has never signed in. The test fails if any of the user's pages logs an error. */
async function createNewUser(t, { email = `${randomUUID()}@example.com`, ...options } = {}) {
  const user = await BrowserUser.create(browser, email, options);
  t.after(async () => {
    await user.page.close();
    assert.deepEqual(user.pageErrors, []);
  });
  return user;
}

/** Asserts that the browser made exactly one request to `callback`, and returns its query parameters. */
async function getCallbackParameters(user, callback) {
  assert.equal(await user.getHeading(), "Back at the client");
  assert.equal(callback.requestUrls.length, 1);
  assert.equal(callback.requestUrls[0].pathname, "/callback");
  return Object.fromEntries(callback.requestUrls[0].searchParams);
}

for (const javaScriptEnabled of [true, false]) {
  const scriptLabel = `JavaScript ${javaScriptEnabled ? "on" : "off"}`;

  test(`new user signs in, creates an organization, approves and is redirected (${scriptLabel})`, async (t) => {
    const [user, callback] = [await createNewUser(t, { javaScriptEnabled }), await listenForCallback(t)];
    const grant = await agent.startCodeGrant(callback.uri, { name: "Code reviewer", scope: "eval:read runs:read" });
    await user.open(grant.url);
    await user.signIn();
    await user.createOrganization("Acme");

    const pageText = await user.page.getByRole("main").innerText();
    for (const expectedText of [
      "Code reviewer",
      "Unverified name",
      "Read evaluations",
      "Read runs",
      "Acme",
      "127.0.0.1",
    ]) {
      assert.ok(pageText.includes(expectedText), `${expectedText} is missing from:\n${pageText}`);
    }
    assert.equal(await user.page.getByLabel("Project").inputValue(), "default");
    assert.deepEqual(await user.getDecisionLabels(), ["Deny", "Approve"]);
    await user.clickButton("Approve");

    const { code, ...rest } = await getCallbackParameters(user, callback);
    assert.deepEqual(rest, { state: grant.state, iss: doorward.origin });
    const me = await (await agent.getMe((await grant.redeemCode(code)).access_token)).json();
    assert.equal(me.user.email, user.email);
    assert.deepEqual(me.credential.scopes, ["eval:read", "runs:read"]);
  });

  test(`user code is accepted in lower case and without its hyphen (${scriptLabel})`, async (t) => {
    const [user, device] = [await createNewUser(t, { javaScriptEnabled }), await agent.startDeviceGrant()];
    assert.match(device.user_code, /^[A-Z]{4}-[A-Z]{4}$/);
    await user.openConsentPage(device.verification_uri, device.user_code.toLowerCase().replace("-", ""));
    assert.ok(await user.page.getByText(device.user_code, { exact: true }).isVisible());
    await user.clickButton("Approve");
    assert.equal(await user.getHeading(), "Approved");
    assert.equal((await device.poll()).scope, "eval:read");
  });
}

test("Deny redirects to the client with access_denied and no code", async (t) => {
  const [user, callback] = [await createNewUser(t), await listenForCallback(t)];
  const grant = await agent.startCodeGrant(callback.uri);
  await user.openConsentPage(grant.url);
  await user.clickButton("Deny");
  const { error_description: _, ...parameters } = await getCallbackParameters(user, callback);
  assert.deepEqual(parameters, { error: "access_denied", state: grant.state, iss: doorward.origin });
});

test("verification_uri_complete keeps the code through sign-in, and Deny returns access_denied", async (t) => {
  const [user, device] = [await createNewUser(t), await agent.startDeviceGrant()];
  await user.open(device.verification_uri_complete);
  await user.signIn();
  await user.createOrganization("Acme");
  assert.equal(await user.page.getByLabel("Code").inputValue(), device.user_code);
  await user.clickButton("Continue");
  await user.clickButton("Deny");
  assert.equal(await user.getHeading(), "Denied");
  assert.equal((await device.poll()).error, "access_denied");
});

test("Deny in a second tab reports the approval, and Revoke access revokes the credential", async (t) => {
  const context = await browser.newContext();
  t.after(() => context.close());
  const email = `${randomUUID()}@example.com`;
  const [firstTab, secondTab] = [
    new BrowserUser(await context.newPage(), email),
    new BrowserUser(await context.newPage(), email),
  ];
  const callback = await listenForCallback(t);
  const [device, codeGrant] = [await agent.startDeviceGrant(), await agent.startCodeGrant(callback.uri)];
  const redeemCode = () => codeGrant.redeemCode(callback.requestUrls[0].searchParams.get("code"));
  for (const [flow, url, userCode, getToken] of [
    ["device grant", device.verification_uri, device.user_code, device.poll],
    ["code grant", `${codeGrant.url}&resource=${doorward.origin}/mcp?toolsets=core`, undefined, redeemCode],
  ]) {
    for (const tab of [firstTab, secondTab]) await tab.openConsentPage(url, userCode);
    await assertAccessible(firstTab, "Approve this agent?", `${flow} consent`);
    await firstTab.clickButton("Approve");
    const { access_token } = await getToken();
    if (!userCode) {
      await firstTab.openConsentPage(url);
      assert.ok(await firstTab.page.getByText("You already approved this request").isVisible());
      await assertAccessible(firstTab, "Approve this agent?", "consent after an approval");
    }
    await secondTab.clickButton("Deny");
    assert.match(await secondTab.page.getByRole("main").innerText(), /approved.*that approval stands/);
    await assertAccessible(secondTab, "This request is already answered", `${flow} already approved`);
    assert.equal((await agent.getMe(access_token)).status, 200);
    await secondTab.clickButton("Revoke access");
    await assertAccessible(secondTab, "Revoked");
    assert.equal((await agent.getMe(access_token)).status, 401);
  }
});

test("HTML in a client or organization name is escaped", async (t) => {
  const name = `"'></bdi><script>alert(1)</script><img src=x onerror=alert(2)><b>x</b>&amp;<!--`;
  const [user, callback] = [await createNewUser(t), await listenForCallback(t)];
  await user.open((await agent.startCodeGrant(callback.uri, { name })).url);
  await user.signIn();
  await user.createOrganization(name);
  assert.equal(
    await user.page.getByText(name, { exact: true }).count(),
    2,
    "the client name and the organization name must both appear",
  );
  assert.equal(await user.page.locator("script, img").count(), 0);
  assert.deepEqual(await user.getDecisionLabels(), ["Deny", "Approve"]);
});

test("no page overflows at 360 px with maximum-length names", async (t) => {
  const name = "W".repeat(120);
  const user = await createNewUser(t, {
    email: `${"w".repeat(64)}@example.com`,
    viewport: { width: 360, height: 640 },
  });
  async function assertNoOverflow(heading) {
    assert.equal(await user.getHeading(), heading);
    const overflow = await user.page.locator("html").evaluate((html) => html.scrollWidth - html.clientWidth);
    assert.equal(overflow, 0, `"${heading}" is ${overflow} px too wide`);
  }

  await user.open(doorward.origin);
  await assertNoOverflow("Access for agents");
  await user.open(`${doorward.origin}/console`);
  await assertNoOverflow("Sign in");
  await user.signIn();
  await assertNoOverflow("Create an organization");
  await user.createOrganization(name);
  await assertNoOverflow("Your organizations");

  for (const [decision, expectedHeading] of Object.entries({ Approve: "Approved", Deny: "Denied" })) {
    const handoff = await agent.startHandoff(name);
    await user.open(handoff.verification_uri);
    await assertNoOverflow("Connect an agent");
    await user.enterCode(name);
    await assertNoOverflow("Connect an agent");
    await user.enterCode(handoff.user_code);
    await assertNoOverflow("Approve this agent?");
    await user.clickButton(decision);
    await assertNoOverflow(expectedHeading);
  }

  // The page only displays this host. The test clicks no button that redirects to it.
  const redirectUri = `https://${"w".repeat(63)}.example.com/callback`;
  await user.open((await agent.startCodeGrant(redirectUri, { name })).url);
  await assertNoOverflow("Approve this agent?");
  await user.open((await agent.startCodeGrant(redirectUri, { name, scope: name })).url);
  await assertNoOverflow("The application sent a bad request");
  await user.open(`${doorward.origin}/oauth/authorize?client_id=${name}&redirect_uri=${redirectUri}`);
  await assertNoOverflow("That did not work");
});

test("viewer receives a request for scopes above the role", async (t) => {
  const owner = await createNewUser(t);
  const organizationId = await owner.signUp(doorward.origin, "Acme");
  const joinConfig = `[sign_in.join]\n"viewer@example.com" = { organization = "${organizationId}", role = "viewer" }`;
  await doorward.restart(`${DEFAULT_CONFIG}\n${joinConfig}\n`);
  const viewer = await createNewUser(t, { email: "viewer@example.com", javaScriptEnabled: false });

  async function openConsent(t) {
    const callback = await listenForCallback(t);
    const grant = await agent.startCodeGrant(callback.uri, { scope: "eval:read traces:write" });
    await viewer.openConsentPage(grant.url);
    return async function approvePartially() {
      await viewer.clickButton(PARTIAL_APPROVAL_LABEL);
      const { access_token, scope } = await grant.redeemCode((await getCallbackParameters(viewer, callback)).code);
      assert.equal(scope, "eval:read");
      const { organization } = await (await agent.getMe(access_token)).json();
      assert.deepEqual(organization, { id: organizationId, name: "Acme", role: "viewer" });
    };
  }

  await t.test("can approve only what the role covers", async (t) => {
    const approvePartially = await openConsent(t);
    assert.deepEqual(await viewer.getDecisionLabels(), ["Deny", PARTIAL_APPROVAL_LABEL]);
    assert.ok(await viewer.page.getByText(/cannot grant.*Send traces/).isVisible());
    await approvePartially();
  });

  await t.test("sees the approval button for the selected organization", async (t) => {
    await viewer.open(`${doorward.origin}/console/organizations/new`);
    await viewer.createOrganization("Side project");
    const approvePartially = await openConsent(t);
    const getRadioButton = (name) => viewer.page.getByRole("radio", { name });
    assert.ok(
      await getRadioButton("Side project").isChecked(),
      "the organization that covers all scopes must be preselected",
    );
    assert.deepEqual(await viewer.getDecisionLabels(), ["Deny", "Approve"]);
    await getRadioButton("Acme").check();
    assert.deepEqual(await viewer.getDecisionLabels(), ["Deny", PARTIAL_APPROVAL_LABEL]);
    await getRadioButton("Side project").check();
    assert.deepEqual(await viewer.getDecisionLabels(), ["Deny", "Approve"]);
    await getRadioButton("Acme").check();
    await approvePartially();
  });
});
