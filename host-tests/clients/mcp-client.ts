// The official TypeScript MCP clients, configured as an application configures them.

import assert from "node:assert/strict";
import * as v2 from "@modelcontextprotocol/client";
import { UnauthorizedError } from "@modelcontextprotocol/sdk/client/auth.js";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { listenForCallback } from "./callback.ts";

/** An adapter for `@modelcontextprotocol/sdk` 1.x. `revision` is the newest MCP revision that it requests. */
export const SDK_1 = {
  name: "sdk 1.x",
  revision: "2025-11-25",
  library: { Client, StreamableHTTPClientTransport, UnauthorizedError },
  finishAuth: (transport, query) => transport.finishAuth(query.get("code")),
  callTool: (client, params, options) => client.callTool(params, undefined, options),
};
/** An adapter for `@modelcontextprotocol/client` 2.x with its default options. */
export const CLIENT_2 = {
  name: "client 2.x",
  revision: "2025-11-25",
  library: v2,
  finishAuth: (transport, query) => transport.finishAuth(query),
  callTool: (client, params, options) => client.callTool(params, options),
};
/** An adapter for `@modelcontextprotocol/client` 2.x that negotiates the stateless revision. */
export const NEGOTIATING_CLIENT_2 = {
  ...CLIENT_2,
  name: "client 2.x with versionNegotiation",
  revision: "2026-07-28",
  options: { versionNegotiation: { mode: "auto" } },
};
/** Every client adapter, for tests that run once with each. */
export const SDKS = [SDK_1, CLIENT_2, NEGOTIATING_CLIENT_2];

/** An MCP client with an OAuth provider and a redirect listener. */
export class McpApplication {
  /** Creates an application that closes when the test `t` ends. `providerOverrides` extends its OAuth provider. */
  static async create(t, sdk, url, providerOverrides = {}) {
    const callback = await listenForCallback(t);
    const application = new McpApplication(sdk, url, callback, {
      ...createOAuthProvider(callback.uri),
      ...providerOverrides,
    });
    t.after(() => application.client?.close());
    return application;
  }

  constructor(sdk, url, callback, authProvider) {
    Object.assign(this, { sdk, url: new URL(url), callback, authProvider });
  }

  /** Connects to `url` with a new transport and a new client. */
  connect() {
    const { library, options } = this.sdk;
    this.transport = new library.StreamableHTTPClientTransport(this.url, { authProvider: this.authProvider });
    this.client = new library.Client({ name: "test", version: "1.0.0" }, options);
    return this.client.connect(this.transport);
  }

  /** Asserts that `operation` requires authorization, and has `user` click `decision` on the consent page. */
  async authorize(operation, user, decision = "Approve") {
    await assert.rejects(operation, this.sdk.library.UnauthorizedError);
    await user.openConsentPage(this.authProvider.saved.authorizeUrl);
    await user.clickButton(decision);
    await this.sdk.finishAuth(this.transport, this.callback.requestUrls.at(-1).searchParams);
  }

  /** Authorizes at a private door, which requires a credential for the handshake, and then connects. */
  async signIn(user, decision) {
    await this.authorize(this.connect(), user, decision);
    await this.connect();
  }

  /** Returns the names in the result of `tools/list`. */
  async listToolNames() {
    return (await this.client.listTools()).tools.map((tool) => tool.name);
  }

  /** Calls the tool `name`, asserts that it succeeds, and returns the text of its result. */
  async callTool(name, args = {}, options = {}) {
    const { content, isError } = await this.sdk.callTool(this.client, { name, arguments: args }, options);
    assert.ok(!isError, content[0].text);
    return content[0].text;
  }
}

/** Returns an OAuth provider that only stores values in `saved`, so the SDK must discover everything else. */
export function createOAuthProvider(redirectUrl) {
  const saved = {};
  const createSetter = (name) => (value) => {
    saved[name] = value;
  };
  return {
    saved,
    redirectUrl,
    clientMetadata: {
      client_name: "MCP SDK",
      redirect_uris: [redirectUrl],
      grant_types: ["authorization_code", "refresh_token"],
      response_types: ["code"],
      token_endpoint_auth_method: "none",
    },
    clientInformation: () => saved.client,
    saveClientInformation: createSetter("client"),
    tokens: () => saved.tokens,
    saveTokens: createSetter("tokens"),
    codeVerifier: () => saved.verifier,
    saveCodeVerifier: createSetter("verifier"),
    discoveryState: () => saved.discovery,
    saveDiscoveryState: createSetter("discovery"),
    redirectToAuthorization: createSetter("authorizeUrl"),
  };
}
