import assert from "node:assert/strict";
import { after, test } from "node:test";
import { assertAccessible } from "./accessibility.ts";
import { Agent } from "./agent.ts";
import { BrowserUser, launchChromium } from "./browser-user.ts";
import { PROVIDER_NAMES, signInWith, startWithProviders, VERIFIED_EMAILS } from "./providers.ts";

const [ADA, GRACE, UNLISTED_EMAIL] = VERIFIED_EMAILS;

const browser = await launchChromium();
after(() => browser.close());
const { origin, stop } = await startWithProviders();
after(stop);
const agent = new Agent(origin);

for (const provider of PROVIDER_NAMES) {
  // The pages do not depend on the provider, so only the first run checks their accessibility.
  const checksAccessibility = provider === PROVIDER_NAMES[0];
  const assertPage = checksAccessibility
    ? assertAccessible
    : async (user, heading) => assert.equal(await user.getHeading(), heading);

  test(`${provider} user creates an organization, invites, approves an agent and revokes a key`, async (t) => {
    async function signInAt(email, url) {
      const user = await BrowserUser.create(browser, email, { javaScriptEnabled: checksAccessibility });
      t.after(() => user.page.close());
      await user.open(url);
      await assertPage(user, "Sign in");
      await signInWith(user, provider);
      return user;
    }

    const ada = await signInAt(ADA, `${origin}/console`);
    const { page } = ada;
    await assertPage(ada, "Create an organization");
    await ada.createOrganization("Acme");
    await assertPage(ada, "Your organizations");
    await ada.clickLink("Acme");
    await page.getByLabel("Project name").fill("Web shop");
    await ada.clickButton("Create project");
    await assertPage(ada, "Projects");
    const consoleUrl = page.url().split("?")[0];

    await ada.clickLink("Members");
    await ada.clickLink("Invite people");
    await page.getByLabel("Email address").fill(GRACE);
    await page.getByLabel("Role").selectOption("member");
    await ada.clickButton("Invite");
    await assertPage(ada, "Invitations");
    const link = await page.getByText(/^http.*\/join$/).innerText();
    await assertPage(await signInAt(UNLISTED_EMAIL, link), "You have no access yet");
    const grace = await signInAt(GRACE, link);
    await assertPage(grace, "Join this organization?");
    await grace.clickButton("Join");

    const device = await agent.startDeviceGrant("eval:write runs:read");
    await grace.open(device.verification_uri_complete);
    await assertPage(grace, "Connect an agent");
    await grace.clickButton("Continue");
    await assertPage(grace, "Approve this agent?");
    await grace.clickButton("Approve");
    await assertPage(grace, "Approved");
    const { access_token } = await device.poll();
    for (let index = 0; index < 14; index++) assert.equal((await agent.getMe(access_token)).status, 200);

    await ada.clickLink("API Keys");
    await ada.clickLink("New API key");
    await page.getByLabel("Key name").fill("Nightly evaluations");
    await page.getByLabel("Project", { exact: true }).selectOption("Web shop");
    await page.getByLabel("Send traces").check();
    await page.getByLabel("Expires after").fill("30");
    await assertPage(ada, "New API key");
    await ada.clickButton("Create key");
    await assertPage(ada, "Your new key");
    await page.locator("#secret pre").click();
    const key = await page.locator("#secret").innerText();
    if (checksAccessibility) {
      assert.equal(await page.evaluate(() => getSelection().toString()), key, "one click must select the key");
    }
    const { project, credential } = await (await agent.getMe(key)).json();
    assert.deepEqual([project.id, credential.scopes], ["web-shop", ["context:read", "eval:read", "traces:write"]]);

    await ada.clickLink("Members");
    await page.getByLabel(`Role of ${GRACE}`, { exact: true }).selectOption("viewer");
    await ada.clickButton(`Save the role of ${GRACE}`);
    await assertPage(ada, "Members");
    await ada.clickLink("API Keys");
    await assertPage(ada, "API Keys");
    await ada.clickButton("Revoke Nightly evaluations");
    assert.equal((await agent.getMe(key)).status, 401);
    await grace.open(`${consoleUrl}/keys`);
    await assertPage(grace, "API Keys", "own keys");

    for (const [path, heading] of [
      [`${consoleUrl}/projects/default`, "default"],
      [`${consoleUrl}/projects/web-shop/delete`, "Delete this project?"],
      [`${consoleUrl}/settings`, "Settings"],
      [`${consoleUrl}/nothing`, "There is no such page"],
      [`${origin}/console/account`, "Your account"],
      [origin, "Access for agents"],
    ]) {
      await ada.open(path);
      await assertPage(ada, heading);
    }

    await ada.open(`${consoleUrl}/members`);
    await ada.clickLink(`Remove ${GRACE}`);
    await assertPage(ada, "Remove this member?");
    await ada.clickButton("Remove");
    assert.equal((await agent.getMe(access_token)).status, 401);

    await ada.clickLink("Audit log");
    await assertPage(ada, "Audit log");
    await page.getByLabel("Event").selectOption("Member removed");
    await ada.clickButton("Filter");
    const [download] = await Promise.all([
      page.waitForEvent("download"),
      page.getByRole("link", { name: "CSV" }).click(),
    ]);
    const lines = Buffer.concat(await (await download.createReadStream()).toArray())
      .toString()
      .trim()
      .split("\r\n");
    assert.equal(lines.length, 2);
    assert.match(lines[1], /member\.removed,person,user_\w+,ada@example\.com,grace@example\.com/);

    if (checksAccessibility) {
      await ada.open(`${consoleUrl}/settings`);
      await page.getByLabel("Organization name").fill("W".repeat(120));
      await ada.clickButton("Rename");
      await ada.clickLink("Audit log");
      await assertAccessible(ada, "Audit log", "longest name");
    }
  });
}
