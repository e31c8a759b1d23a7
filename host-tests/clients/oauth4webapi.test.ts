import assert from "node:assert/strict";
import { after, test } from "node:test";
import * as oauth from "oauth4webapi";
import { BrowserUser, launchChromium } from "./browser-user.ts";
import { listenForCallback } from "./callback.ts";
import { DEFAULT_CONFIG, startDoorward, startExample } from "./servers.ts";

// This disables only the library's HTTPS requirement, because loopback has no TLS.
const ALLOW_HTTP = { [oauth.allowInsecureRequests]: true };
const NINETY_DAYS_IN_SECONDS = 90 * 24 * 60 * 60;

const browser = await launchChromium();
after(() => browser.close());
const example = await startExample();
after(example.stop);

async function discoverServer() {
  const url = new URL("/api", example.origin);
  const api = await oauth.processResourceDiscoveryResponse(url, await oauth.resourceDiscoveryRequest(url, ALLOW_HTTP));
  const issuer = new URL(api.authorization_servers[0]);
  const response = await oauth.discoveryRequest(issuer, { algorithm: "oauth2", ...ALLOW_HTTP });
  return { resource: api.resource, server: await oauth.processDiscoveryResponse(issuer, response) };
}

function callApi(token, method, path, body) {
  const [url, headers] = [new URL(path, example.origin), new Headers({ "Content-Type": "application/json" })];
  return oauth.protectedResourceRequest(token, method, url, headers, JSON.stringify(body), ALLOW_HTTP);
}

/** Returns a validator for the error that the library throws on a Bearer challenge. */
function matchChallenge(status, parameters) {
  return (error) => {
    assert.ok(error instanceof oauth.WWWAuthenticateChallengeError, error);
    assert.equal(error.status, status);
    assert.partialDeepStrictEqual(error.cause, [{ scheme: "bearer", parameters }]);
    return true;
  };
}

test("oauth4webapi completes the authorization code grant, calls the API and revokes", async (t) => {
  const { resource, server } = await discoverServer();
  assert.equal(
    server.authorization_response_iss_parameter_supported,
    true,
    "the library requires iss only if it is advertised",
  );
  const callback = await listenForCallback(t);
  const metadata = { client_name: "Strict client", redirect_uris: [callback.uri] };
  const client = await oauth.processDynamicClientRegistrationResponse(
    await oauth.dynamicClientRegistrationRequest(server, metadata, ALLOW_HTTP),
  );

  const [verifier, state] = [oauth.generateRandomCodeVerifier(), oauth.generateRandomState()];
  const query = new URLSearchParams({
    response_type: "code",
    client_id: client.client_id,
    redirect_uri: callback.uri,
    code_challenge: await oauth.calculatePKCECodeChallenge(verifier),
    code_challenge_method: "S256",
    scope: "eval:read eval:write",
    resource,
    state,
  });
  const user = await BrowserUser.create(browser, "ada@example.com");
  await user.approve(`${server.authorization_endpoint}?${query}`);

  const callbackParameters = oauth.validateAuthResponse(server, client, callback.requestUrls[0], state);
  const options = { additionalParameters: { resource }, ...ALLOW_HTTP };
  const { access_token, ...tokenResponse } = await oauth.processAuthorizationCodeResponse(
    server,
    client,
    await oauth.authorizationCodeGrantRequest(
      server,
      client,
      oauth.None(),
      callbackParameters,
      callback.uri,
      verifier,
      options,
    ),
  );
  assert.equal(tokenResponse.scope, "eval:read eval:write");
  assert.equal(tokenResponse.refresh_token, undefined);
  assert.ok(
    tokenResponse.expires_in <= NINETY_DAYS_IN_SECONDS && tokenResponse.expires_in > NINETY_DAYS_IN_SECONDS - 60,
    `${tokenResponse.expires_in} seconds`,
  );

  assert.equal((await callApi(access_token, "POST", "/api/evals", { name: "smoke" })).status, 201);
  const { evals } = await (await callApi(access_token, "GET", "/api/evals")).json();
  assert.deepEqual(evals, [{ id: 1, name: "smoke", author: "ada@example.com" }]);
  await assert.rejects(
    callApi(access_token, "POST", "/api/projects/default/traces", { name: "run" }),
    matchChallenge(403, { error: "insufficient_scope" }),
  );

  await oauth.processRevocationResponse(
    await oauth.revocationRequest(server, client, oauth.None(), access_token, ALLOW_HTTP),
  );
  const resource_metadata = `${example.origin}/.well-known/oauth-protected-resource/api`;
  await assert.rejects(
    callApi(access_token, "GET", "/api/evals"),
    matchChallenge(401, { error: "invalid_token", resource_metadata }),
  );
});

test("oauth4webapi completes the device grant and calls the API", async () => {
  const { server } = await discoverServer();
  const client = { client_id: "doorward-agent" };
  const device = await oauth.processDeviceAuthorizationResponse(
    server,
    client,
    await oauth.deviceAuthorizationRequest(server, client, oauth.None(), { scope: "traces:write" }, ALLOW_HTTP),
  );
  const pollToken = async () =>
    oauth.processDeviceCodeResponse(
      server,
      client,
      await oauth.deviceCodeGrantRequest(server, client, oauth.None(), device.device_code, ALLOW_HTTP),
    );
  await assert.rejects(pollToken(), { error: "authorization_pending" });
  await assert.rejects(pollToken(), { error: "slow_down" });

  const user = await BrowserUser.create(browser, "grace@example.com");
  await user.approve(device.verification_uri, device.user_code);
  const { access_token, scope } = await pollToken();
  assert.equal(scope, "traces:write");
  await assert.rejects(pollToken(), { error: "invalid_grant" });

  const traceResponse = await callApi(access_token, "POST", "/api/projects/default/traces", { name: "run" });
  assert.equal(traceResponse.status, 201);
  assert.deepEqual(await traceResponse.json(), { id: 1, name: "run", author: "grace@example.com" });
  assert.equal((await callApi(access_token, "POST", "/api/projects/other/traces", { name: "run" })).status, 404);
});

test("oauth4webapi introspects a token as an external resource server", async (t) => {
  const secret = "the service's secret: 100% + more, and long enough";
  const resourceConfig = `
[resources."https://api.example.com"]
scopes = ["eval:read", "runs:read"]
secret = "API_INTROSPECTION_SECRET"`;
  const { origin, stop } = await startDoorward(DEFAULT_CONFIG + resourceConfig, { API_INTROSPECTION_SECRET: secret });
  t.after(stop);
  const issuer = new URL(origin);
  const metadata = await oauth.discoveryRequest(issuer, { algorithm: "oauth2", ...ALLOW_HTTP });
  const server = await oauth.processDiscoveryResponse(issuer, metadata);
  const service = { client_id: "api" };
  const introspect = async (token, authentication = oauth.ClientSecretBasic(secret)) =>
    oauth.processIntrospectionResponse(
      server,
      service,
      await oauth.introspectionRequest(server, service, authentication, token, ALLOW_HTTP),
    );

  const user = await BrowserUser.create(browser, "ada@example.com");
  const organization = await user.signUp(origin, "Acme");
  const token = await user.grantToken(origin, "eval:read traces:write");
  const introspection = await introspect(token);
  assert.partialDeepStrictEqual(introspection, {
    active: true,
    scope: "eval:read",
    username: "ada@example.com",
    organization,
    project: "default",
    kind: "cli_session",
    iss: origin,
    aud: "https://api.example.com",
  });
  assert.deepEqual(await introspect(token, oauth.ClientSecretPost(secret)), introspection);
  await assert.rejects(introspect(token, oauth.ClientSecretBasic("wrong")), { status: 401 });

  await oauth.processRevocationResponse(
    await oauth.revocationRequest(server, service, oauth.None(), token, ALLOW_HTTP),
  );
  assert.deepEqual(await introspect(token), { active: false });
});
