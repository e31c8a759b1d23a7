// The peer, `workers-oauth-provider`, in a minimal Worker with no sign-in, consent page or scope check.

import { env as settings } from "cloudflare:workers";
import { OAuthProvider } from "@cloudflare/workers-oauth-provider";

const counts = { roundTrips: 0, read: 0, written: 0 };
const user = { id: "user_1", name: "Ada", email: "ada@example.com" };

const provider = new OAuthProvider({
  apiRoute: "/api",
  apiHandler: { fetch: (_request, _env, { props, auth }) => Response.json({ user: props, scopes: auth.scope }) },
  defaultHandler: {
    async fetch(incoming, { OAUTH_PROVIDER: helpers }) {
      const request = await helpers.parseAuthRequest(incoming);
      const grant = { request, userId: crypto.randomUUID(), metadata: {}, scope: request.scope, props: user };
      return Response.redirect((await helpers.completeAuthorization(grant)).redirectTo, 303);
    },
  },
  authorizeEndpoint: "/oauth/authorize",
  tokenEndpoint: "/oauth/token",
  clientRegistrationEndpoint: "/oauth/register",
  scopesSupported: ["eval:read"],
  resourceMetadata: { resource: `${settings.ORIGIN}/api` },
});

function wrapWithCounters(store) {
  const wrapMethod = (method, kind) => {
    return async (...parameters) => {
      counts.roundTrips++;
      counts[kind]++;
      if (settings.DELAY_MS) await scheduler.wait(settings.DELAY_MS);
      return store[method](...parameters);
    };
  };
  return {
    get: wrapMethod("get", "read"),
    list: wrapMethod("list", "read"),
    put: wrapMethod("put", "written"),
    delete: wrapMethod("delete", "written"),
  };
}

/** Runs the provider. If the binding DELAY_MS is set, it also counts KV calls and serves `/counts`. */
export default {
  fetch(request, env, context) {
    if (settings.DELAY_MS === undefined) return provider.fetch(request, env, context);
    if (request.url.endsWith("/counts")) return Response.json(counts);
    return provider.fetch(request, { OAUTH_KV: wrapWithCounters(env.OAUTH_KV) }, context);
  },
};
