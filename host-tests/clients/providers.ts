// Runs Doorward with every sign-in provider on loopback: emulators of GitHub and Google, and a real OpenID Connect
// server.

import { generateKeyPairSync, randomUUID } from "node:crypto";
import { createEmulator } from "emulate";
import OidcProvider from "oidc-provider";
import { reserveFreePort } from "./port.ts";
import { DEFAULT_CONFIG, startDoorward, startHttpServer } from "./servers.ts";

/** The providers' labels on the sign-in page. */
export const PROVIDER_NAMES = ["GitHub", "Google", "Acme SSO"];
/** Each of these email addresses belongs to a verified account at every provider. */
export const VERIFIED_EMAILS = ["ada@example.com", "grace@example.com", "edsger@example.com"];
/** This email address belongs to an unverified account at Google and at Acme SSO. */
export const UNVERIFIED_EMAIL = "unverified@example.com";

// The secret contains characters that HTTP Basic authentication and form encoding must escape.
const CLIENT_CREDENTIALS = { client_id: "doorward-test", client_secret: "s3cret: +/&=%" };

/** The arguments of `generateKeyPairSync` for each JWS algorithm that does not use RSA. */
const KEY_TYPES = {
  ES256: ["ec", { namedCurve: "P-256" }],
  ES384: ["ec", { namedCurve: "P-384" }],
  ES512: ["ec", { namedCurve: "P-521" }],
  EdDSA: ["ed25519"],
  Ed25519: ["ed25519"],
};
const RSA_KEY_TYPE = ["rsa", { modulusLength: 2048 }];
/** Every algorithm that Doorward accepts on an ID token. */
export const ID_TOKEN_ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", ...Object.keys(KEY_TYPES)];

/** The default configuration, changed so that the first of `VERIFIED_EMAILS` can create an organization. */
export const ORGANIZATION_CREATOR_CONFIG = DEFAULT_CONFIG.replace(
  "founders = []",
  `founders = ["${VERIFIED_EMAILS[0]}"]`,
);

/**
 * Starts the providers and Doorward, and returns the same members as `startDoorward`. `stop` also stops the providers,
 * and `resetOidc` replaces the OpenID Connect server.
 */
export async function startWithProviders(config = ORGANIZATION_CREATOR_CONFIG, secrets = {}, emails = VERIFIED_EMAILS) {
  let handleOidcRequest = (_, response) => response.writeHead(503).end();
  const oidc = await startHttpServer((request, response) => handleOidcRequest(request, response));
  const [github, google] = [
    `http://127.0.0.1:${await reserveFreePort()}`,
    `http://127.0.0.1:${await reserveFreePort()}`,
  ];
  const credentials = ["GITHUB", "GOOGLE", "OIDC"].flatMap((name) => [
    [`DOORWARD_${name}_CLIENT_ID`, CLIENT_CREDENTIALS.client_id],
    [`DOORWARD_${name}_CLIENT_SECRET`, CLIENT_CREDENTIALS.client_secret],
  ]);
  const doorward = await startDoorward(config, {
    ...Object.fromEntries(credentials),
    DOORWARD_GITHUB_URL: github,
    DOORWARD_GOOGLE_ISSUER: google,
    DOORWARD_OIDC_ISSUER: oidc.origin,
    DOORWARD_OIDC_NAME: "Acme SSO",
    ...secrets,
  }).catch((error) => {
    oidc.stop();
    throw error;
  });
  const buildClientRegistration = (slug) => ({
    ...CLIENT_CREDENTIALS,
    name: "Doorward",
    redirect_uris: [`${doorward.origin}/auth/callback/${slug}`],
  });
  const users = emails.map((email) => ({ email, login: email.replace(/\W/g, "-"), name: getDisplayName(email) }));
  const resetOidc = (options = {}) => {
    handleOidcRequest = createOidcHandler(oidc.origin, buildClientRegistration("oidc"), emails, options);
  };
  resetOidc();
  const emulators = await Promise.all([
    startEmulator("github", github, { users, oauth_apps: [buildClientRegistration("github")] }),
    startEmulator("google", google, {
      users: [...users, { email: UNVERIFIED_EMAIL, email_verified: false }],
      oauth_clients: [buildClientRegistration("google")],
    }),
  ]);
  const stop = () => Promise.all([doorward.stop(), oidc.stop(), ...emulators.map((emulator) => emulator.close())]);
  return { ...doorward, stop, resetOidc };
}

/** Signs `user` in through `provider`, which is one of `PROVIDER_NAMES`. The browser must be on the sign-in page. */
export async function signInWith(user, provider) {
  const { origin } = new URL(user.page.url());
  await user.clickButton(`Continue with ${provider}`);
  await chooseAccount(user, origin);
}

/** Selects the user's account on a provider's page, and waits for the redirect to `origin`. */
export async function chooseAccount({ page, email }, origin) {
  await page
    .getByRole("button")
    .filter({ has: page.getByText(email, { exact: true }) })
    .click();
  await page.waitForURL((url) => url.origin === origin);
}

function getDisplayName(email) {
  return email[0].toUpperCase() + email.slice(1, email.indexOf("@"));
}

function startEmulator(service, baseUrl, seed) {
  const port = Number(new URL(baseUrl).port);
  return createEmulator({ service, hostname: "127.0.0.1", port, baseUrl, seed: { [service]: seed } });
}

/** Form-encodes the HTTP Basic secret, which cancels the server's decoding of it. */
function disableBasicDecoding({ headers }) {
  const pair = atob(headers.authorization.slice("Basic ".length));
  const secretIndex = pair.indexOf(":") + 1;
  headers.authorization = `Basic ${btoa(pair.slice(0, secretIndex) + encodeURIComponent(pair.slice(secretIndex)))}`;
}

/**
 * Returns the request handler of an OpenID Connect server. Unlike the emulators, it signs with `algorithm`, sends
 * `iss`, and returns the email address only from userinfo. With `publishesWrongKey`, its key set has a different key of
 * the same type under the signing key's `kid`.
 */
function createOidcHandler(issuer, { name, ...client }, emails, options) {
  const { algorithm = "ES256", decodesBasic = true, publishesWrongKey = false } = options;
  const [keyPair, wrongKeyPair] = [0, 1].map(() => generateKeyPairSync(...(KEY_TYPES[algorithm] ?? RSA_KEY_TYPE)));
  const kid = randomUUID();
  const key = { ...keyPair.privateKey.export({ format: "jwk" }), kid };
  const lifetimes = ["AccessToken", "Grant", "IdToken", "Interaction", "Session"].map((kind) => [kind, 600]);
  const provider = new OidcProvider(issuer, {
    clients: [{ ...client, id_token_signed_response_alg: algorithm }],
    enabledJWA: { idTokenSigningAlgValues: [algorithm] },
    jwks: { keys: [key] },
    cookies: { keys: ["a secret for the tests"] },
    claims: { email: ["email", "email_verified"], profile: ["name"] },
    pkce: { required: () => true },
    ttl: Object.fromEntries(lifetimes),
    // The library's built-in pages load a font from the internet.
    features: { devInteractions: { enabled: false } },
    renderError: (context, error) => {
      context.body = JSON.stringify(error);
    },
    findAccount: (_, email) => ({
      accountId: email,
      claims: () => ({ sub: email, email, email_verified: email !== UNVERIFIED_EMAIL, name: getDisplayName(email) }),
    }),
  });
  const handleProviderRequest = provider.callback();
  return async (request, response) => {
    const { pathname, searchParams } = new URL(request.url, issuer);
    if (pathname === "/favicon.ico") return response.writeHead(204).end();
    if (pathname === "/jwks" && publishesWrongKey) {
      return response.end(JSON.stringify({ keys: [{ ...wrongKeyPair.publicKey.export({ format: "jwk" }), kid }] }));
    }
    if (pathname === "/token" && !decodesBasic && request.headers.authorization) disableBasicDecoding(request);
    if (!pathname.startsWith("/interaction/")) return handleProviderRequest(request, response);
    const finishInteraction = (result) => provider.interactionFinished(request, response, result);
    if (searchParams.has("cancel")) return finishInteraction({ error: "access_denied" });
    if (searchParams.has("account")) return finishInteraction({ login: { accountId: searchParams.get("account") } });
    const { prompt, session, params } = await provider.interactionDetails(request, response);
    if (prompt.name === "consent") {
      const grant = new provider.Grant({ accountId: session.accountId, clientId: params.client_id });
      grant.addOIDCScope(params.scope);
      return finishInteraction({ consent: { grantId: await grant.save() } });
    }
    const buttons = [...emails, UNVERIFIED_EMAIL].map(
      (email) => `<button name="account" value="${email}"><span>${email}</span></button>`,
    );
    response.writeHead(200, { "Content-Type": "text/html" });
    response.end(
      `<!doctype html><h1>Acme SSO</h1><form>${buttons.join("")}<button name="cancel">Cancel</button></form>`,
    );
  };
}
