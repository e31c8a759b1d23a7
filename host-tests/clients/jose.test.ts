import assert from "node:assert/strict";
import { after, test } from "node:test";
import { calculateJwkThumbprint, createRemoteJWKSet, jwtVerify } from "jose";
import { Agent } from "./agent.ts";
import { BrowserUser, launchChromium } from "./browser-user.ts";
import { startDoorward } from "./servers.ts";

const browser = await launchChromium();
after(() => browser.close());
const doorward = await startDoorward();
after(doorward.stop);

test("jose verifies a service_auth assertion with the published keys", async () => {
  const { origin } = doorward;
  const user = await BrowserUser.create(browser, "ada@example.com");
  const registration = await new Agent(origin).startServiceAuth(user.email);
  await user.approve(registration.claim.verification_uri, registration.claim.user_code);
  const { identity_assertion, assertion_expires } = await registration.poll();

  const { jwks_uri } = await (await fetch(`${origin}/.well-known/oauth-authorization-server`)).json();
  const keys = createRemoteJWKSet(new URL(jwks_uri));
  const { payload, protectedHeader } = await jwtVerify(identity_assertion, keys, {
    algorithms: ["ES256"],
    issuer: origin,
    audience: origin,
    subject: registration.registration_id,
    requiredClaims: ["jti", "iat", "exp", "sub"],
    maxTokenAge: "1 minute",
  });

  const [key, ...others] = keys.jwks().keys;
  assert.deepEqual(others, []);
  assert.equal(key.d, undefined, "the key set must not contain the private key");
  assert.deepEqual(protectedHeader, { typ: "oauth-id-jag+jwt", alg: "ES256", kid: await calculateJwkThumbprint(key) });
  assert.ok(payload.exp - payload.iat <= 30 * 60, `the assertion's lifetime is ${payload.exp - payload.iat} seconds`);
  assert.equal(Math.floor(Date.parse(assertion_expires) / 1000), payload.exp);
});
