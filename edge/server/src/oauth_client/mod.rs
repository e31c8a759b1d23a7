//! Doorward as a confidential client of another OAuth authorization server: discovery, and the
//! authorization code grant with PKCE (RFC 6749 section 4.1, RFC 7636).
//!
//! The caller supplies the scopes, and decides what the tokens are used for. Between the redirect
//! and the callback, the only state is an [`AuthorizationAttempt`] in the browser's cookies.

mod attempt;
mod authorization;
mod back_channel;
mod discovery;
mod error;
mod token;

pub use attempt::AuthorizationAttempt;
pub use authorization::CallbackParams;
pub use back_channel::fetch_json;
pub use error::OAuthClientError;
pub use token::{CodeExchangeOutcome, IssuedTokens};

use doorward_policy::oauth_client::ClientAuthMethod;

/// Doorward's registration at one authorization server.
pub struct OAuthClient<'a> {
    /// Prefixes the cache keys and authenticates the cookies, so that two features never share
    /// either. Changing it invalidates both.
    pub namespace: &'static str,
    /// Distinguishes this client from the others in its namespace.
    pub name: &'a str,
    /// The server's base URL, without a trailing slash. Discovery requires it to be the issuer.
    pub server_url: &'a str,
    pub client_id: &'a str,
    pub client_secret: &'a str,
    /// Must be unique to this server, so that a code is never sent to another one (RFC 9700
    /// section 4.4.2.2).
    pub redirect_uri: String,
    /// The method that the server is known to require. If `None`, the candidates in its metadata
    /// are tried in order.
    pub auth_method: Option<ClientAuthMethod>,
}
