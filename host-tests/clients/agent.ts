// A minimal OAuth client for tests in which the client is not under test.

import assert from "node:assert/strict";
import { createHash, randomUUID } from "node:crypto";

/** Starts Doorward's authorization flows at `origin`, and calls its token endpoint. */
export class Agent {
  constructor(origin) {
    this.origin = origin;
  }

  /** Registers a client, and returns its authorization `url`, its `state` and a function that redeems the code. */
  async startCodeGrant(redirect_uri, { name = "Test agent", scope = "eval:read" } = {}) {
    const { client_id } = await this.#postJson("/oauth/register", { client_name: name, redirect_uris: [redirect_uri] });
    const [state, code_verifier] = [`a b&c=${randomUUID()}`, randomUUID().repeat(2)];
    const query = new URLSearchParams({
      response_type: "code",
      client_id,
      redirect_uri,
      scope,
      state,
      code_challenge: createHash("sha256").update(code_verifier).digest("base64url"),
      code_challenge_method: "S256",
    });
    const redeemCode = (code) =>
      this.requestToken({ grant_type: "authorization_code", code, code_verifier, client_id, redirect_uri });
    return { url: `${this.origin}/oauth/authorize?${query}`, state, redeemCode };
  }

  /** Returns the device authorization response, with a `poll` function that requests the token once. */
  async startDeviceGrant(scope = "eval:read") {
    const client_id = "doorward-agent";
    const response = await this.#post("/oauth/device/authorization", {
      body: new URLSearchParams({ client_id, scope }),
    });
    assert.equal(response.status, 200);
    const authorization = await response.json();
    const grant_type = "urn:ietf:params:oauth:grant-type:device_code";
    return {
      ...authorization,
      poll: () => this.requestToken({ grant_type, client_id, device_code: authorization.device_code }),
    };
  }

  /** Starts a JSON handoff, and returns the response body. */
  startHandoff(client_name) {
    return this.#postJson("/api/agent-setup/start", { client_name });
  }

  /** Returns the `service_auth` registration for `login_hint`, with a `poll` function that requests the token once. */
  async startServiceAuth(login_hint) {
    const authorization = await this.#postJson("/oauth/identity", { type: "service_auth", login_hint });
    const grant_type = "urn:workos:agent-auth:grant-type:claim";
    return { ...authorization, poll: () => this.requestToken({ grant_type, claim_token: authorization.claim_token }) };
  }

  /** Returns the token endpoint's response body, which is a token or an error. */
  async requestToken(form) {
    return (await this.#post("/oauth/token", { body: new URLSearchParams(form) })).json();
  }

  /** Requests `/api/me` with `token`, and returns the response whatever its status. */
  getMe(token) {
    return fetch(`${this.origin}/api/me`, { headers: { Authorization: `Bearer ${token}` } });
  }

  async #postJson(path, body) {
    const headers = { "Content-Type": "application/json" };
    const response = await this.#post(path, { headers, body: JSON.stringify(body) });
    if (!response.ok) assert.fail(`${path} returned ${response.status}: ${await response.text()}`);
    return response.json();
  }

  #post(path, init) {
    return fetch(this.origin + path, { method: "POST", ...init });
  }
}
