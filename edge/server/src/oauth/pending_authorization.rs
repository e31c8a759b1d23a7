//! Creates the pending authorizations of the device grant, the JSON handoff and `service_auth`.

use super::verification;
use crate::InternalError;
use crate::auth::throttle;
use crate::context::RequestContext;
use crate::error::{ErrorCode, HttpError};
use crate::keys::{KeyRing, MacPurpose};
use crate::token::{Token, TokenType};
use doorward_policy::Timestamp;
use doorward_policy::id::AuthorizationId;
use doorward_policy::pending_authorization::{DecisionError, LIFETIME, PendingRequest};
use doorward_policy::user_code::UserCode;
use doorward_store::pending_authorizations::{
    CodeHashes, CreateAuthorization, CreateAuthorizationError, CreatedAuthorization,
    SubmittedHashes,
};
use doorward_store::{Command, compute_digest, compute_shard};
use schemars::JsonSchema;
use serde::Serialize;

/// How many user codes are generated before a collision is an error. Each shard has over a billion.
const MAX_USER_CODE_ATTEMPTS: usize = 3;

/// The user code and the URL that the agent displays to the user.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Prompt")]
pub struct VerificationPrompt {
    user_code: String,
    verification_uri: String,
    /// Seconds until the user code expires.
    expires_in: u64,
    /// Minimum seconds between polls.
    interval: u32,
    /// When the pending authorization expires, by the store's clock.
    #[serde(skip)]
    pub expires_at: Timestamp,
}

/// The device authorization response (RFC 8628 section 3.2).
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Started")]
pub struct DeviceAuthorizationResponse {
    /// The secret that the agent polls with. It must not be shown to the user.
    device_code: String,
    /// `verification_uri` with the user code in its query.
    verification_uri_complete: String,
    #[serde(flatten)]
    prompt: VerificationPrompt,
}

/// Creates a pending authorization that a user can load with its user code alone.
pub async fn create_with_device_code(
    ctx: &RequestContext,
    request: PendingRequest,
) -> Result<DeviceAuthorizationResponse, HttpError> {
    let token = Token::generate(&ctx.settings.keys, &ctx.random, TokenType::DeviceCode, "")?;
    let prompt = create_authorization(ctx, token.get_authorization_id(), request, None).await?;
    let verification_uri_complete =
        ctx.settings.build_url(&verification::build_page_path(Some(&prompt.user_code), None));
    Ok(DeviceAuthorizationResponse {
        device_code: token.expose_secret().into(),
        verification_uri_complete,
        prompt,
    })
}

/// Creates the pending authorization `id`. With a `link_token`, a user must present both that token
/// and the user code.
pub async fn create_authorization(
    ctx: &RequestContext,
    id: AuthorizationId,
    request: PendingRequest,
    link_token: Option<&Token>,
) -> Result<VerificationPrompt, HttpError> {
    assign_user_code(ctx, &id, link_token, |code_hashes| CreateAuthorization {
        id: id.clone(),
        request: request.clone(),
        code_hashes,
    })
    .await
}

/// Generates a user code, and executes the command that assigns it to the pending authorization
/// `id`. It retries if the code is in use. The call counts against `limits.starts_per_minute`.
pub async fn assign_user_code<
    C: Command<Output = Result<CreatedAuthorization, CreateAuthorizationError>>,
>(
    ctx: &RequestContext,
    id: &AuthorizationId,
    link_token: Option<&Token>,
    build_command: impl Fn(CodeHashes) -> C,
) -> Result<VerificationPrompt, HttpError> {
    throttle::count_flow_start(ctx).await?;
    for _ in 0..MAX_USER_CODE_ATTEMPTS {
        let code = UserCode::generate(compute_shard(id.as_str()), ctx.random.generate_bytes()?);
        let code_hashes = compute_code_hashes(&ctx.settings.keys, &code, link_token);
        match ctx.store.execute(build_command(code_hashes)).await? {
            Ok(CreatedAuthorization { expires_at, interval }) => {
                let path =
                    verification::build_page_path(None, link_token.map(Token::expose_secret));
                return Ok(VerificationPrompt {
                    user_code: code.expose_secret(),
                    verification_uri: ctx.settings.build_url(&path),
                    // The store's clock may be ahead of this instance's.
                    expires_in: ctx.now.duration_until(expires_at).min(LIFETIME).as_secs(),
                    interval,
                    expires_at,
                });
            }
            Err(CreateAuthorizationError::Closed(error)) => return Err(error.into()),
            Err(CreateAuthorizationError::UserCodeInUse) => {}
        }
    }
    let message = format!("all {MAX_USER_CODE_ATTEMPTS} generated user codes are in use");
    Err(InternalError::new(message).into())
}

/// Hashes a submitted user code under every entry of the root secret, so that a code survives a
/// rotation.
pub fn compute_submitted_hashes(
    keys: &KeyRing,
    code: &UserCode,
    link_token: Option<&str>,
) -> SubmittedHashes {
    let hashes = keys.compute_all_macs(MacPurpose::UserCode, &[code.expose_secret().as_bytes()]);
    SubmittedHashes {
        user_codes: hashes.iter().map(hex::encode).collect(),
        link: link_token.map(compute_digest),
    }
}

fn compute_code_hashes(keys: &KeyRing, code: &UserCode, link_token: Option<&Token>) -> CodeHashes {
    let hash = keys.compute_mac(MacPurpose::UserCode, &[code.expose_secret().as_bytes()]);
    CodeHashes { user_code: hex::encode(hash), link: link_token.map(Token::digest) }
}

impl From<DecisionError> for HttpError {
    fn from(error: DecisionError) -> Self {
        let code = match error {
            DecisionError::Expired => ErrorCode::ClaimExpired,
            DecisionError::Decided => ErrorCode::ClaimedOrInFlight,
            DecisionError::WrongUser => ErrorCode::InvalidLoginHint,
        };
        Self::new(code, error)
    }
}
