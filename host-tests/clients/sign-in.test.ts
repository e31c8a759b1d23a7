import assert from "node:assert/strict";
import { join } from "node:path";
import { after, test } from "node:test";
import { findSpin } from "../../scripts/spin.ts";
import { assertAccessible } from "./accessibility.ts";
import { Agent } from "./agent.ts";
import { BrowserUser, launchChromium } from "./browser-user.ts";
import { listenForCallback } from "./callback.ts";
import { reserveFreePort } from "./port.ts";
import {
  chooseAccount,
  ID_TOKEN_ALGORITHMS,
  PROVIDER_NAMES,
  signInWith,
  startWithProviders,
  UNVERIFIED_EMAIL,
  VERIFIED_EMAILS,
} from "./providers.ts";
import { DEFAULT_CONFIG, HOST } from "./servers.ts";
import { createTemporaryDirectory, ROOT, startProgram } from "./subprocess.ts";

const [ADA, GRACE, UNLISTED_EMAIL] = VERIFIED_EMAILS;
const CONFIG = DEFAULT_CONFIG.replace("founders = []", `founders = ${JSON.stringify([ADA, GRACE, UNVERIFIED_EMAIL])}`);

const browser = await launchChromium();
after(() => browser.close());
const { origin, stop, resetOidc } = await startWithProviders(CONFIG);
after(stop);

async function createUser(t, email, options = {}) {
  const context = await browser.newContext(options);
  t.after(() => context.close());
  return new BrowserUser(await context.newPage(), email);
}

const getPageText = (user) => user.page.locator("body").innerText();

async function assertSignedOut(user, deploymentOrigin = origin) {
  await user.open(`${deploymentOrigin}/console`);
  assert.equal(await user.getHeading(), "Sign in");
}

for (const provider of PROVIDER_NAMES) {
  test(`${provider} sign-in without JavaScript preserves a maximum-length state`, async (t) => {
    const [user, callback] = [await createUser(t, ADA, { javaScriptEnabled: false }), await listenForCallback(t)];
    const agent = new Agent(origin);
    const grant = await agent.startCodeGrant(callback.uri);
    // Percent-encoding expands each of these bytes to three.
    const [url, state] = [new URL(grant.url), "{/".repeat(1024)];
    url.searchParams.set("state", state);
    await user.open(url);
    await signInWith(user, provider);
    await user.createOrganization("Acme");
    await user.clickButton("Approve");

    const callbackParameters = callback.requestUrls[0].searchParams;
    assert.equal(callbackParameters.get("state"), state);
    const { user: profile } = await (
      await agent.getMe((await grant.redeemCode(callbackParameters.get("code"))).access_token)
    ).json();
    assert.deepEqual([profile.email, profile.name], [ADA, "Ada"]);
    const cookies = await user.page.context().cookies();
    assert.ok(!cookies.some(({ name }) => name.includes("attempt")), "the sign-in attempt's cookies must be deleted");
  });

  test(`user can choose another ${provider} account after signing out`, async (t) => {
    const user = await createUser(t);
    await user.open(`${origin}/console`);
    for (const email of [ADA, GRACE]) {
      user.email = email;
      await signInWith(user, provider);
      assert.ok((await getPageText(user)).includes(email));
      await user.clickButton("Sign out");
      await assertSignedOut(user);
    }
  });

  test(`${provider} user who is on no allowlist is rejected`, async (t) => {
    const user = await createUser(t, UNLISTED_EMAIL);
    await user.open(`${origin}/console`);
    await signInWith(user, provider);
    await assertAccessible(user, "You have no access yet");
    await assertSignedOut(user);
  });
}

test("allowlisted but unverified email address is rejected", async (t) => {
  for (const provider of ["Google", "Acme SSO"]) {
    const user = await createUser(t, UNVERIFIED_EMAIL);
    await user.open(`${origin}/console`);
    await signInWith(user, provider);
    await assertAccessible(user, "Your account has no verified address");
    await assertSignedOut(user);
  }
});

test("concurrent sign-ins in two tabs each return to their own page", async (t) => {
  const firstTab = await createUser(t, GRACE);
  const tabs = [firstTab, new BrowserUser(await firstTab.page.context().newPage(), GRACE)];
  const getReturnPath = (index) => `/console/organizations/new?tab=${index}`;
  for (const [index, tab] of tabs.entries()) {
    await tab.open(`${origin}/auth/sign-in?return_to=${encodeURIComponent(getReturnPath(index))}`);
  }
  await Promise.all(tabs.map((tab) => tab.clickButton("Continue with Google")));
  for (const [index, tab] of tabs.entries()) {
    await chooseAccount(tab, origin);
    assert.equal(tab.page.url(), origin + getReturnPath(index));
  }
});

test("after sign-ins in two tabs, signing out in the first ends both sessions", async (t) => {
  const firstTab = await createUser(t, GRACE);
  const context = firstTab.page.context();
  const tabs = [firstTab, new BrowserUser(await context.newPage(), GRACE)];
  for (const tab of tabs) await tab.open(`${origin}/console/account`);
  const cookieHeaders = [];
  for (const tab of tabs) {
    await signInWith(tab, "Google");
    cookieHeaders.push((await context.cookies()).map(({ name, value }) => `${name}=${value}`).join("; "));
  }
  const getStatus = async (cookie) =>
    (await fetch(`${origin}/console/account`, { headers: { cookie }, redirect: "manual" })).status;
  assert.deepEqual(await Promise.all(cookieHeaders.map(getStatus)), [303, 200]);
  await firstTab.clickButton("Sign out");
  assert.deepEqual(await Promise.all(cookieHeaders.map(getStatus)), [303, 303]);
});

for (const algorithm of ID_TOKEN_ALGORITHMS) {
  test(`an ID token signed with ${algorithm} signs in only if the published key verifies it`, async (t) => {
    t.after(() => resetOidc());
    const user = await createUser(t, GRACE);
    await user.open(`${origin}/console/account`);
    resetOidc({ algorithm, publishesWrongKey: true });
    await signInWith(user, "Acme SSO");
    assert.match(await user.page.getByRole("alert").innerText(), /cannot accept/);
    resetOidc({ algorithm });
    await signInWith(user, "Acme SSO");
    assert.equal(await user.getHeading(), "Your account");
  });
}

test("a client secret with reserved characters signs in whether or not the provider decodes Basic", async (t) => {
  for (const decodesBasic of [false, true]) {
    resetOidc({ decodesBasic });
    const user = await createUser(t, GRACE);
    await user.open(`${origin}/console/account`);
    await signInWith(user, "Acme SSO");
    assert.equal(await user.getHeading(), "Your account");
  }
});

test("unverified email address at a trusted domain signs in", async (t) => {
  const trustingDeployment = await startWithProviders(CONFIG, { DOORWARD_OIDC_TRUSTED_DOMAINS: "example.com" });
  t.after(trustingDeployment.stop);
  const user = await createUser(t, UNVERIFIED_EMAIL);
  await user.open(`${trustingDeployment.origin}/console/account`);
  await signInWith(user, "Acme SSO");
  assert.equal(await user.getHeading(), "Your account");
});

test("cancelled sign-in shows an accessible error page and can be retried", async (t) => {
  const user = await createUser(t, GRACE);
  await user.open(`${origin}/console/organizations/new`);
  await user.clickButton("Continue with Acme SSO");
  await user.clickButton("Cancel");
  assert.match(await user.page.getByRole("alert").innerText(), /cancelled/);
  await assertAccessible(user, "Sign in", "sign-in cancelled");
  await signInWith(user, "Acme SSO");
  assert.equal(new URL(user.page.url()).pathname, "/console/organizations/new");
});

test("wrong client secret shows an error for every provider", async (t) => {
  const wrongSecrets = ["GITHUB", "GOOGLE", "OIDC"].map((name) => [`DOORWARD_${name}_CLIENT_SECRET`, "wrong"]);
  const misconfigured = await startWithProviders(CONFIG, Object.fromEntries(wrongSecrets));
  t.after(misconfigured.stop);
  const user = await createUser(t, ADA);
  await user.open(`${misconfigured.origin}/console`);
  for (const provider of PROVIDER_NAMES) {
    await signInWith(user, provider);
    assert.match(await user.page.getByRole("alert").innerText(), RegExp(`^${provider} refused .* secret`));
  }
  await assertSignedOut(user, misconfigured.origin);
});

/** Starts the host from the repository's manifest, with `secrets` as its only additional settings. */
async function startFromManifest(port, secrets) {
  const stateDirectory = createTemporaryDirectory();
  if (HOST === "spin") {
    const variables = Object.entries(secrets).map(([name, value]) => [`SPIN_VARIABLE_${name}`, value]);
    const args = [
      "up",
      "--from",
      join(ROOT, "spin.toml"),
      "--listen",
      `127.0.0.1:${port}`,
      "--state-dir",
      stateDirectory,
    ];
    return startProgram(findSpin(ROOT).program, args, Object.fromEntries(variables), /Serving/);
  }
  const { unstable_readConfig } = await import("wrangler");
  const { startCloudflare } = await import("../../scripts/cloudflare.ts");
  const settings = { ...unstable_readConfig({ config: join(ROOT, "wrangler.toml") }).vars, ...secrets };
  return startCloudflare({
    rootDirectory: ROOT,
    buildDirectory: "build",
    port,
    config: DEFAULT_CONFIG,
    settings,
    stateDirectory,
    direct: false,
  });
}

test("default manifests disable local sign-in on loopback and name the missing setting", async (t) => {
  const github = { DOORWARD_GITHUB_CLIENT_ID: "id", DOORWARD_GITHUB_CLIENT_SECRET: "secret" };
  for (const [provider, buttons, expectedHint] of [
    [{}, [], /DOORWARD_GITHUB_CLIENT_ID/],
    [github, ["Continue with GitHub"], /founders/],
  ]) {
    const port = await reserveFreePort();
    const issuer = `http://127.0.0.1:${port}`;
    const deployed = await startFromManifest(port, {
      DOORWARD_SECRET: "s".repeat(32),
      DOORWARD_ISSUER: issuer,
      ...provider,
    });
    t.after(deployed.stop);
    const user = await createUser(t);
    await assertSignedOut(user, issuer);
    assert.deepEqual(await user.page.getByRole("button").allInnerTexts(), buttons);
    assert.match(await getPageText(user), expectedHint);
    await assertAccessible(user, "Sign in", `sign-in with ${buttons.length} providers`);
    const body = new URLSearchParams({ email: ADA });
    const response = await fetch(`${issuer}/auth/sign-in`, { method: "POST", body, redirect: "manual" });
    assert.deepEqual([response.status, response.headers.getSetCookie()], [403, []]);
  }
});
