//! Upstream sessions, which MCP's 2025 versions have.
//!
//! A caller receives the upstream's session id with a MAC that binds it to the credential and the
//! door. No other credential can then use the session, and nothing is stored.

use super::version::{LATEST_STATEFUL_VERSION, VERSION_HEADER};
use crate::Response;
use crate::context::RequestContext;
use crate::error::HttpError;
use crate::gateway::jsonrpc::relay::ResponseMode;
use crate::gateway::jsonrpc::{GatewayError, RawObject, RpcError};
use crate::gateway::upstream::UpstreamClient;
use crate::keys::MacPurpose;
use crate::token::AccessToken;
use doorward_policy::door::Door;
use doorward_policy::id::CredentialId;
use futures_util::FutureExt;
use futures_util::future::OptionFuture;
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use serde_json::json;

/// The header with the session id.
pub const SESSION_HEADER: &str = "mcp-session-id";

/// Returns the upstream's id of the request's session, if it has one. Fails if the MAC is invalid.
pub fn read_session_id(
    ctx: &RequestContext,
    door: &Door,
    token: &AccessToken,
) -> Result<Option<HeaderValue>, GatewayError> {
    let Some(signed_id) = ctx.request.get_header(SESSION_HEADER) else { return Ok(None) };
    let has_valid_mac = |(id, mac): &(&str, &str)| {
        ctx.settings.keys.verify_mac(
            MacPurpose::McpSession,
            &get_mac_input(door, token.credential_id(), id.as_bytes()),
            &hex::decode(mac).unwrap_or_default(),
        )
    };
    let id = signed_id
        .rsplit_once('.')
        .filter(has_valid_mac)
        .and_then(|(id, _)| HeaderValue::from_str(id).ok());
    let create_not_found_error = || {
        RpcError::invalid_request("session not found; send initialize again")
            .with_status(StatusCode::NOT_FOUND)
            .with_log_reason("the session id is not valid for this credential")
    };
    Ok(Some(id.ok_or_else(create_not_found_error)?))
}

/// Appends the MAC for `credential` to the session id in `response`, if there is one.
pub fn sign_session_id(client: UpstreamClient, credential: &CredentialId, response: &mut Response) {
    let Some(id) = response.headers_mut().remove(SESSION_HEADER) else { return };
    let mac = hex::encode(client.ctx().settings.keys.compute_mac(
        MacPurpose::McpSession,
        &get_mac_input(client.door(), credential, id.as_bytes()),
    ));
    if let Ok(value) = HeaderValue::from_bytes(&[id.as_bytes(), b".", mac.as_bytes()].concat()) {
        response.headers_mut().insert(SESSION_HEADER, value);
    }
}

fn get_mac_input<'a>(door: &'a Door, credential: &'a CredentialId, id: &'a [u8]) -> [&'a [u8]; 3] {
    [door.path.as_bytes(), credential.as_str().as_bytes(), id]
}

/// A session that the door opens for one request, if the upstream requires one and the caller has
/// none.
pub struct EphemeralSession<'a> {
    client: UpstreamClient<'a>,
    /// The request headers, including the session id and the negotiated version.
    pub headers: HeaderMap,
}

impl<'a> EphemeralSession<'a> {
    /// Performs the handshake, and returns the session with the result of `initialize`.
    pub async fn open(
        client: UpstreamClient<'a>,
        mut headers: HeaderMap,
    ) -> Result<(Self, RawObject<'static>), GatewayError> {
        for name in ["mcp-method", "mcp-name"] {
            headers.remove(name);
        }
        let version = headers.remove(VERSION_HEADER);
        let version = version
            .as_ref()
            .and_then(|version| version.to_str().ok())
            .unwrap_or(LATEST_STATEFUL_VERSION);
        let client_info = json!({ "name": "Doorward", "version": env!("CARGO_PKG_VERSION") });
        let params =
            json!({ "protocolVersion": version, "capabilities": {}, "clientInfo": client_info });
        let response = client.call_method(&headers, "initialize", params).await?;
        let initialize_result = client.read_result(&response)?.into_owned();
        headers.extend(
            response
                .head
                .headers
                .get(SESSION_HEADER)
                .map(|id| (http::HeaderName::from_static(SESSION_HEADER), id.clone())),
        );
        if let Some(Ok(version)) = initialize_result
            .get_string("protocolVersion")
            .ok()
            .flatten()
            .map(HeaderValue::try_from)
        {
            headers.insert(VERSION_HEADER, version);
        }
        let initialized =
            json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }).to_string();
        drop(response);
        client
            .send_rpc(&Method::POST, &headers, initialized.as_bytes(), ResponseMode::Discard)
            .await?;
        Ok((Self { client, headers }, initialize_result))
    }

    /// Returns a future that deletes the session. If that fails, the upstream's own timeout ends
    /// it.
    pub fn close(self) -> Result<impl Future<Output = ()> + use<>, HttpError> {
        let Self { client, headers, .. } = self;
        let request = headers
            .contains_key(SESSION_HEADER)
            .then(|| client.build_rpc_request(&Method::DELETE, headers, &[]))
            .transpose()?;
        let deletion = request.map(|request| client.send_detached(request));
        Ok(OptionFuture::from(deletion).map(drop))
    }
}
