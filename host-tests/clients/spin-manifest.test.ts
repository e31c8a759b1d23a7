// Tests `spin up` on the repository's manifest, unmodified and with each permission removed.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { Agent } from "./agent.ts";
import { BrowserUser, launchChromium } from "./browser-user.ts";
import { DEFAULT_CONFIG } from "./servers.ts";
import { MANIFEST, startSpin } from "./spin.ts";

const omitManifestKey = (key) => MANIFEST.replace(new RegExp(`^${key} = .*`, "m"), "");
const startSpinOrigin = async (t, options) => (await startSpin(t, options)).origin;

function startDeviceFlow(origin, headers = {}) {
  const body = new URLSearchParams({ client_id: "doorward-agent" });
  return fetch(`${origin}/oauth/device/authorization`, { method: "POST", headers, body });
}

const skip = process.env.DOORWARD_HOST !== "spin" && "SKIPPED: these tests run only on Spin";

describe("spin.toml", { skip }, () => {
  test("requires only the secret and the issuer, and disables local sign-in", async (t) => {
    const origin = await startSpinOrigin(t);
    assert.equal((await (await startDeviceFlow(origin)).json()).verification_uri, `${origin}/agent/setup`);
    assert.equal((await fetch(`${origin}/auth/sign-in`)).status, 403);
  });

  test("missing setting or file is named in the error", async (t) => {
    for (const [options, expectedMessage] of [
      [{ variables: { DOORWARD_ISSUER: "" } }, /^DOORWARD_ISSUER is not set/],
      [{ manifest: omitManifestKey("files") }, /^doorward.toml .* files in spin.toml/],
    ]) {
      assert.match(
        (await (await fetch(`${await startSpinOrigin(t, options)}/api/me`)).json()).error.message,
        expectedMessage,
      );
    }
  });

  test("write without the database permission returns 503", async (t) => {
    assert.equal(
      (await startDeviceFlow(await startSpinOrigin(t, { manifest: omitManifestKey("sqlite_databases") }))).status,
      503,
    );
  });

  test("public issuer with an in-memory database returns 500 and names the fix", async (t) => {
    const variables = { DOORWARD_ISSUER: "https://auth.example.com" };
    const response = await fetch(`${await startSpinOrigin(t, { variables, inMemory: true })}/health`);
    assert.equal(response.status, 500);
    assert.match((await response.json()).error.message, /is in memory.*--state-dir/);
  });

  test("loopback issuer with an in-memory database is served", async (t) => {
    assert.equal((await startDeviceFlow(await startSpinOrigin(t, { inMemory: true }))).status, 200);
  });

  test("HTTPS issuer sends HSTS, and returns 403 only if the proxy reports plain HTTP", async (t) => {
    const origin = await startSpinOrigin(t, { variables: { DOORWARD_ISSUER: "https://auth.example.com" } });
    for (const headers of [{}, { "X-Forwarded-Proto": "https" }]) {
      const response = await startDeviceFlow(origin, headers);
      assert.equal(response.status, 200);
      assert.equal(response.headers.get("Strict-Transport-Security"), "max-age=31536000");
    }
    assert.equal((await startDeviceFlow(origin, { "X-Forwarded-Proto": "http" })).status, 403);
  });

  test("a door reaches only the hosts that the manifest allows", async (t) => {
    const browser = await launchChromium();
    t.after(() => browser.close());
    // The upstream is Doorward's own metadata endpoint, which requires no credential.
    const config = (origin) => `${DEFAULT_CONFIG}
      [doors."/own"]
      kind = "http"
      upstream = "${origin}/.well-known"
      routes."GET /jwks.json" = { scope = "eval:read" }`;
    for (const [manifest, status] of [
      [MANIFEST, 200],
      [omitManifestKey("allowed_outbound_hosts"), 502],
    ]) {
      const origin = await startSpinOrigin(t, { manifest, config, variables: { DOORWARD_LOCAL_SIGN_IN: "true" } });
      const grant = await new Agent(origin).startDeviceGrant();
      await (await BrowserUser.create(browser, "ada@example.com")).approve(grant.verification_uri, grant.user_code);
      const headers = { Authorization: `Bearer ${(await grant.poll()).access_token}` };
      assert.equal((await fetch(`${origin}/own/jwks.json`, { headers })).status, status);
    }
  });

  test("rate limit behind a proxy applies to the last forwarded address", async (t) => {
    const config = () => DEFAULT_CONFIG.replace(/starts_per_minute = \d+/, "starts_per_minute = 1");
    const origin = await startSpinOrigin(t, {
      config,
      variables: { DOORWARD_CLIENT_ADDRESS_HEADER: "X-Forwarded-For" },
    });
    const getStatusFrom = async (forwardedFor) =>
      (await startDeviceFlow(origin, { "X-Forwarded-For": forwardedFor })).status;
    assert.deepEqual([await getStatusFrom("192.0.2.1"), await getStatusFrom("192.0.2.2")], [200, 200]);
    // If the rate limit window ends between the requests, one of these two succeeds.
    const repeatStatuses = [await getStatusFrom("192.0.2.7, 192.0.2.2"), await getStatusFrom("192.0.2.8, 192.0.2.2")];
    assert.ok(repeatStatuses.includes(429), `${repeatStatuses}`);
  });
});
