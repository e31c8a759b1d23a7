//! The OAuth metadata documents and the JWK Set under `/.well-known`.

use super::{service_auth, token};
use crate::context::RequestContext;
use crate::error::{ErrorCode, HttpError};
use crate::http::extract::Json;
use crate::paths;
use doorward_policy::{authorization_code, client, pkce};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

/// Protected resource metadata (RFC 9728 section 2).
#[derive(Serialize, JsonSchema)]
pub struct ResourceMetadata {
    resource: String,
    resource_name: String,
    resource_documentation: String,
    authorization_servers: [String; 1],
    scopes_supported: Vec<String>,
    bearer_methods_supported: [&'static str; 1],
}

/// Authorization server metadata (RFC 8414 section 2).
#[derive(Serialize, JsonSchema)]
pub struct ServerMetadata {
    issuer: String,
    authorization_endpoint: String,
    token_endpoint: String,
    device_authorization_endpoint: String,
    registration_endpoint: String,
    revocation_endpoint: String,
    introspection_endpoint: String,
    jwks_uri: String,
    service_documentation: String,
    scopes_supported: Vec<String>,
    grant_types_supported: &'static [&'static str],
    response_types_supported: [&'static str; 1],
    response_modes_supported: [&'static str; 1],
    code_challenge_methods_supported: [&'static str; 1],
    token_endpoint_auth_methods_supported: [&'static str; 1],
    revocation_endpoint_auth_methods_supported: [&'static str; 1],
    authorization_response_iss_parameter_supported: bool,
    introspection_endpoint_auth_methods_supported: [&'static str; 2],
    client_id_metadata_document_supported: bool,
    agent_auth: AgentAuth,
}

#[derive(Serialize, JsonSchema)]
struct AgentAuth {
    skill: String,
    identity_endpoint: String,
    claim_endpoint: String,
    identity_types_supported: [&'static str; 1],
}

/// A JWK Set (RFC 7517 section 5).
#[derive(Serialize, JsonSchema)]
pub struct KeySet {
    keys: Vec<Value>,
}

/// Returns the metadata of the resource whose path follows [`paths::ORIGIN_METADATA`], or 404 if
/// there is none.
pub async fn get_resource_metadata(
    ctx: &RequestContext,
    (): (),
) -> Result<Json<ResourceMetadata>, HttpError> {
    let (settings, path) = (
        &ctx.settings,
        ctx.request.uri.path().strip_prefix(paths::ORIGIN_METADATA).unwrap_or_default(),
    );
    let resource = ctx.policy().find_resource_by_path(path).ok_or_else(|| {
        HttpError::new(ErrorCode::NotFound, "no protected resource has this path")
    })?;
    Ok(Json(ResourceMetadata {
        resource: resource.to_url(&settings.issuer),
        resource_name: ctx.policy().name.to_string(),
        resource_documentation: settings.build_url(paths::AUTH_MD),
        authorization_servers: [settings.issuer.to_string()],
        scopes_supported: ctx.policy().list_offered_scopes(&resource),
        bearer_methods_supported: ["header"],
    }))
}

/// Returns the server's metadata. Every URL derives from the configured issuer, never from the
/// `Host` header.
pub async fn get_server_metadata(
    ctx: &RequestContext,
    (): (),
) -> Result<Json<ServerMetadata>, HttpError> {
    let build_url = |path| ctx.settings.build_url(path);
    Ok(Json(ServerMetadata {
        issuer: ctx.settings.issuer.to_string(),
        authorization_endpoint: build_url(paths::AUTHORIZE),
        token_endpoint: build_url(paths::TOKEN),
        device_authorization_endpoint: build_url(paths::DEVICE_AUTHORIZATION),
        registration_endpoint: build_url(paths::REGISTER),
        revocation_endpoint: build_url(paths::REVOKE),
        introspection_endpoint: build_url(paths::INTROSPECT),
        jwks_uri: build_url(paths::JWKS),
        service_documentation: build_url(paths::AUTH_MD),
        scopes_supported: ctx
            .policy()
            .scopes
            .all()
            .iter()
            .map(|scope| scope.name.clone())
            .collect(),
        grant_types_supported: &token::GRANT_TYPES,
        response_types_supported: [authorization_code::RESPONSE_TYPE],
        response_modes_supported: ["query"],
        code_challenge_methods_supported: [pkce::METHOD],
        token_endpoint_auth_methods_supported: [client::AUTH_METHOD],
        revocation_endpoint_auth_methods_supported: [client::AUTH_METHOD],
        authorization_response_iss_parameter_supported: true,
        introspection_endpoint_auth_methods_supported: [
            "client_secret_basic",
            "client_secret_post",
        ],
        client_id_metadata_document_supported: true,
        agent_auth: AgentAuth {
            skill: build_url(paths::AUTH_MD),
            identity_endpoint: build_url(paths::SERVICE_AUTH_IDENTITY),
            claim_endpoint: build_url(paths::SERVICE_AUTH_CLAIM),
            identity_types_supported: [service_auth::IDENTITY_TYPE],
        },
    }))
}

/// Returns one public key for each entry of `DOORWARD_SECRET`.
pub async fn get_jwks(ctx: &RequestContext, (): ()) -> Result<Json<KeySet>, HttpError> {
    Ok(Json(KeySet {
        keys: ctx.settings.keys.list_signing_keys().map(|key| json!(key.public_key())).collect(),
    }))
}
