//! The state of an authorization between its redirect and its callback.
//!
//! It is stored in the browser's cookies, encrypted with its `state` as associated data. So only the
//! browser that started it can complete it, and an anonymous request writes nothing to storage.

use super::OAuthClient;
use crate::InternalError;
use crate::auth::cookies::{self, RequestCookies};
use crate::context::RequestContext;
use doorward_policy::Timestamp;
use doorward_policy::oauth_client::{ATTEMPT_LIFETIME, ClientAuthMethod};
use doorward_policy::origin::Origin;
use serde_json::json;
use std::time::Duration;

/// Each attempt has its own cookies, so that concurrent tabs do not overwrite each other's.
const COOKIE_PREFIX: &str = "doorward-attempt-";
/// An attempt's id, which is in its cookies' names, is this many characters of its `state`.
const ID_LENGTH: usize = 8;
/// A browser limits a cookie's name and value to 4,096 bytes, and `return_path` can be longer.
const MAX_CHUNK_LENGTH: usize = 3800;
/// The maximum bytes that all attempts add to a request, unless the newest alone is larger. Proxies
/// commonly reject a header over 8 KiB, which would block the browser until its cookies expired.
const MAX_TOTAL_COOKIE_SIZE: usize = 7500;
/// An upper bound on the bytes of one cookie's name and separators.
const COOKIE_NAME_OVERHEAD: usize = 50;

/// The secrets of one authorization request.
pub struct AuthorizationAttempt {
    pub(super) state: String,
    pub(super) code_verifier: String,
    /// The value that an ID token for this attempt must contain.
    pub nonce: String,
    /// The path that the browser is redirected to afterwards. It must contain no space.
    pub return_path: String,
    pub(super) expires_at: Timestamp,
    /// The client authentication methods that the server rejected in the attempts that this one
    /// repeats.
    pub rejected_methods: Vec<ClientAuthMethod>,
}

impl AuthorizationAttempt {
    /// Generates the secrets of an attempt that starts now.
    pub fn generate(ctx: &RequestContext, return_path: &str) -> Result<Self, InternalError> {
        Ok(Self {
            state: hex::encode(ctx.random.generate_bytes::<20>()?),
            code_verifier: hex::encode(ctx.random.generate_bytes::<32>()?),
            nonce: hex::encode(ctx.random.generate_bytes::<16>()?),
            return_path: return_path.into(),
            expires_at: ctx.now + ATTEMPT_LIFETIME,
            rejected_methods: Vec::new(),
        })
    }

    /// Returns the attempt that this browser started at `client` with `state`, even if it expired.
    pub(super) fn from_cookies(
        ctx: &RequestContext,
        client: &OAuthClient,
        state: &str,
    ) -> Option<Self> {
        let ciphertext = read_chunks(&RequestCookies::parse(ctx), state).concat();
        let associated_data = format_associated_data(client, state);
        let plaintext = ctx.settings.keys.decrypt_secret(&ciphertext, &associated_data)?;
        let mut fields = plaintext.split(' ');
        Some(Self {
            state: state.into(),
            expires_at: Timestamp::from_millis(fields.next()?.parse().ok()?),
            code_verifier: fields.next()?.into(),
            nonce: fields.next()?.into(),
            return_path: fields.next()?.into(),
            rejected_methods: serde_json::from_str(fields.next().unwrap_or("[]")).ok()?,
        })
    }

    /// Returns the `Set-Cookie` values that store this attempt, and that delete the oldest attempts
    /// beyond [`MAX_TOTAL_COOKIE_SIZE`].
    pub(super) fn to_set_cookies(
        &self,
        ctx: &RequestContext,
        client: &OAuthClient,
    ) -> Result<Vec<String>, InternalError> {
        let Self { state, code_verifier, nonce, return_path, expires_at, rejected_methods } = self;
        let (expires_at, rejected_methods) = (expires_at.as_millis(), json!(rejected_methods));
        let ciphertext = ctx.settings.keys.encrypt_secret(
            &format!("{expires_at} {code_verifier} {nonce} {return_path} {rejected_methods}"),
            &format_associated_data(client, state),
            ctx.random.generate_bytes()?,
        )?;
        let issuer = &ctx.settings.issuer;
        let (mut set_cookies, mut total_size) = (Vec::new(), 0);
        for (index, chunk) in ciphertext.as_bytes().chunks(MAX_CHUNK_LENGTH).enumerate() {
            let (name, value) = (format_chunk_name(state, index), String::from_utf8_lossy(chunk));
            set_cookies.push(cookies::format_set_cookie(issuer, &name, &value, ATTEMPT_LIFETIME));
            total_size += estimate_cookie_size(&value);
        }
        let request_cookies = RequestCookies::parse(ctx);
        for id in list_attempt_ids(&request_cookies).into_iter().rev() {
            let chunks = read_chunks(&request_cookies, id);
            total_size += chunks.iter().copied().map(estimate_cookie_size).sum::<usize>();
            if total_size > MAX_TOTAL_COOKIE_SIZE {
                set_cookies.extend(clear_chunks(issuer, id, chunks.len()));
            }
        }
        Ok(set_cookies)
    }

    /// Returns the `Set-Cookie` values that delete this attempt.
    pub fn clear_cookies(&self, ctx: &RequestContext) -> Vec<String> {
        let chunk_count = read_chunks(&RequestCookies::parse(ctx), &self.state).len();
        clear_chunks(&ctx.settings.issuer, &self.state, chunk_count).collect()
    }
}

fn format_associated_data(client: &OAuthClient, state: &str) -> String {
    format!("{} {} {} {state}", client.namespace, client.name, client.server_url)
}

/// `id` is an attempt's id or its whole `state`.
fn format_chunk_name(id: &str, index: usize) -> String {
    format!("{COOKIE_PREFIX}{id:.ID_LENGTH$}-{index}")
}

fn read_chunks<'a>(request_cookies: &'a RequestCookies, id: &str) -> Vec<&'a str> {
    (0..).map_while(|index| request_cookies.get_value(&format_chunk_name(id, index))).collect()
}

fn clear_chunks(issuer: &Origin, id: &str, chunk_count: usize) -> impl Iterator<Item = String> {
    (0..chunk_count).map(move |index| {
        cookies::format_set_cookie(issuer, &format_chunk_name(id, index), "", Duration::ZERO)
    })
}

fn estimate_cookie_size(value: &str) -> usize {
    COOKIE_NAME_OVERHEAD + value.len()
}

/// Returns the ids of the browser's attempts, oldest first (RFC 6265 section 5.4).
fn list_attempt_ids(request_cookies: &RequestCookies) -> Vec<&str> {
    request_cookies
        .list_names()
        .filter_map(|name| name.strip_prefix(COOKIE_PREFIX)?.strip_suffix("-0"))
        .filter(|id| id.len() == ID_LENGTH)
        .take(MAX_TOTAL_COOKIE_SIZE / COOKIE_NAME_OVERHEAD)
        .collect()
}
