//! The paths of Doorward's own routes that other modules link to, and the table that matches them.

/// The public keys that verify identity assertions.
pub const JWKS: &str = "/.well-known/jwks.json";
/// Authorization server metadata (RFC 8414).
pub const SERVER_METADATA: &str = "/.well-known/oauth-authorization-server";
/// Protected resource metadata of the whole origin (RFC 9728).
pub const ORIGIN_METADATA: &str = "/.well-known/oauth-protected-resource";
/// Protected resource metadata of one path (RFC 9728).
pub const RESOURCE_METADATA: &str = "/.well-known/oauth-protected-resource/{*path}";
/// The page where a user enters a user code (RFC 8628 section 3.3).
pub const VERIFICATION: &str = "/agent/setup";
/// The form that revokes an approval from its result page.
pub const REVOKE_APPROVAL: &str = "/agent/setup/revoke";
/// The admin API's list of credentials.
pub const ADMIN_KEYS: &str = "/api/admin/keys";
/// One credential in the admin API.
pub const ADMIN_KEY: &str = "/api/admin/keys/{id}";
/// The operator's endpoint that suspends an email address.
pub const SUSPENSIONS: &str = "/api/admin/suspensions";
/// The poll of the JSON handoff.
pub const HANDOFF_POLL: &str = "/api/agent-setup/poll";
/// The start of the JSON handoff.
pub const HANDOFF_START: &str = "/api/agent-setup/start";
/// The description of the caller's credential.
pub const ME: &str = "/api/me";
/// The guide that an agent reads.
pub const AUTH_MD: &str = "/auth.md";
/// A provider's redirect URI.
pub const PROVIDER_CALLBACK: &str = "/auth/callback/{provider}";
/// The sign-in page.
pub const SIGN_IN: &str = "/auth/sign-in";
/// The form that starts a sign-in with a provider.
pub const PROVIDER_SIGN_IN: &str = "/auth/sign-in/{provider}";
/// The form that ends a browser session.
pub const SIGN_OUT: &str = "/auth/sign-out";
/// An alias of the sign-in page.
pub const SIGN_UP: &str = "/auth/sign-up";
/// The console's list of organizations, and the prefix of its other pages.
pub const CONSOLE: &str = "/console";
/// The signed-in user's account page.
pub const ACCOUNT: &str = "/console/account";
/// The form that creates an organization.
pub const NEW_ORGANIZATION: &str = "/console/organizations/new";
/// The health check.
pub const HEALTH: &str = "/health";
/// The authorization endpoint (RFC 6749 section 3.1).
pub const AUTHORIZE: &str = "/oauth/authorize";
/// The renewal of a `service_auth` registration's user code.
pub const SERVICE_AUTH_CLAIM: &str = "/oauth/claim";
/// The device authorization endpoint (RFC 8628).
pub const DEVICE_AUTHORIZATION: &str = "/oauth/device/authorization";
/// The start of a `service_auth` registration.
pub const SERVICE_AUTH_IDENTITY: &str = "/oauth/identity";
/// The introspection endpoint (RFC 7662).
pub const INTROSPECT: &str = "/oauth/introspect";
/// The client registration endpoint (RFC 7591).
pub const REGISTER: &str = "/oauth/register";
/// The revocation endpoint (RFC 7009).
pub const REVOKE: &str = "/oauth/revoke";
/// The token endpoint (RFC 6749 section 3.2).
pub const TOKEN: &str = "/oauth/token";
/// The OpenAPI description.
pub const OPENAPI: &str = "/openapi.json";

/// A set of path patterns such as `/keys/{id}`. A request's trailing slash is ignored.
#[derive(Default)]
pub struct PathTable(matchit::Router<&'static str>);

impl PathTable {
    /// Adds `pattern`. Returns `false` if it is malformed, or conflicts with an earlier one.
    pub fn try_insert(&mut self, pattern: &'static str) -> bool {
        self.0.insert(pattern, pattern).is_ok()
    }

    /// Returns the pattern that matches `path`.
    pub fn find_pattern(&self, path: &str) -> Option<&'static str> {
        self.0.at(trim_trailing_slash(path)).ok().map(|matched| *matched.value)
    }

    /// Returns whether a pattern matches `path`.
    pub fn contains(&self, path: &str) -> bool {
        self.find_pattern(path).is_some()
    }

    /// Returns the undecoded value of `{name}` in `path`.
    pub fn get_parameter<'a>(&self, path: &'a str, name: &str) -> Option<&'a str> {
        self.0.at(trim_trailing_slash(path)).ok()?.params.get(name)
    }
}

fn trim_trailing_slash(path: &str) -> &str {
    path.strip_suffix('/').filter(|path| !path.is_empty()).unwrap_or(path)
}
