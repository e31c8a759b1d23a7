// Verifies assertions and keys with an independent JOSE implementation.

import assert from "node:assert/strict";
import { test } from "node:test";
import { publicKey, signAssertion, verifyAssertion } from "@doorward/policy";
import { calculateJwkThumbprint, createLocalJWKSet, exportJWK, generateKeyPair, jwtVerify } from "jose";
import { cases, values } from "./vectors.ts";

function verifyWithJose(assertion, jwk, { issuer, now }) {
  const options = { issuer, audience: issuer, typ: "oauth-id-jag+jwt", currentDate: new Date(now) };
  return jwtVerify(assertion, createLocalJWKSet({ keys: [jwk] }), options);
}

test("jose agrees with the vectors' thumbprint and assertions", async () => {
  assert.equal(await calculateJwkThumbprint(values.jwk), values.jwk.kid);
  const signingCases = cases.filter(({ op }) => op === "sign_assertion");
  assert.ok(signingCases.length > 0);
  for (const { args, reply } of signingCases) {
    assert.deepEqual((await verifyWithJose(reply.assertion, values.jwk, args)).payload, reply.claims);
  }
});

test("assertion signed with a jose-generated key verifies in jose and in the module", async () => {
  for (let round = 0; round < 20; round++) {
    const { privateKey } = await generateKeyPair("ES256", { extractable: true });
    const { d: key, ...publicJwk } = await exportJWK(privateKey);
    const { jwk } = publicKey({ key });
    assert.deepEqual(jwk, { ...publicJwk, alg: "ES256", use: "sig", kid: await calculateJwkThumbprint(publicJwk) });

    const { assertion, claims } = signAssertion({ ...values.signing, key, jti: `"\\é😀${round}` });
    assert.deepEqual((await verifyWithJose(assertion, jwk, values.signing)).payload, claims);
    assert.deepEqual(verifyAssertion({ ...values.verifying, assertion, keys: [publicJwk] }), { ok: true, claims });
  }
});
