//! Token introspection (RFC 7662), for an entry of `[resources]`, which is not behind a door.

use super::basic_auth;
use crate::Response;
use crate::auth::bearer;
use crate::auth::pipeline::{self, Charge, Permit, Protocol, Rejection, RuleMatch};
use crate::context::RequestContext;
use crate::error::{ErrorCode, HttpError};
use crate::http::extract::{
    Form, FromRequest, Json, RequestSpec, SecurityRequirement, require_field,
};
use crate::http::response::{IntoResponse, TypedResponse};
use crate::token::AccessToken;
use doorward_policy::budget::LimitKind;
use doorward_policy::door::Door;
use doorward_policy::resource::ListedResource;
use http::header::WWW_AUTHENTICATE;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The introspection request (RFC 7662 section 2.1).
#[derive(Deserialize, JsonSchema)]
pub struct IntrospectionRequest {
    #[schemars(required)]
    token: Option<String>,
    /// The resource's secret, unless it is in the `Authorization` header.
    client_secret: Option<String>,
    /// `read` or `write`: the project budget that the call is charged to. The default is `read`.
    #[schemars(with = "Option<String>")]
    cost: Option<LimitKind>,
    /// The project that the call specifies, if any.
    project: Option<String>,
}

/// An introspection request, with the resource that its secret authenticates.
pub struct AuthenticatedIntrospection(ListedResource, IntrospectionRequest);

impl FromRequest for AuthenticatedIntrospection {
    const REQUEST_SPEC: RequestSpec = RequestSpec {
        security: Some(SecurityRequirement::ResourceSecret),
        ..Form::<IntrospectionRequest>::REQUEST_SPEC
    };

    async fn from_request(ctx: &RequestContext) -> Result<Self, HttpError> {
        let form = Form::<IntrospectionRequest>::from_request(ctx).await;
        let mut candidate_secrets = basic_auth::list_password_candidates(&ctx.request);
        candidate_secrets.extend(ctx.request.get_authorization("bearer").map(String::from));
        candidate_secrets.extend(form.as_ref().ok().and_then(|form| form.0.client_secret.clone()));
        let listed = candidate_secrets
            .iter()
            .find_map(|secret| ctx.settings.resource_secrets.find_resource(secret));
        let listed = listed.ok_or_else(|| {
            HttpError::new(
                ErrorCode::UnknownResource,
                "introspection requires the secret of an entry of [resources]",
            )
            .with_header(WWW_AUTHENTICATE, r#"Basic realm="introspection""#)
        })?;
        Ok(Self(listed.clone(), form?.0))
    }
}

/// The introspection response (RFC 7662 section 2.2).
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Introspection")]
pub struct IntrospectionResponse {
    /// False, with no other field, if the token is unknown, expired, revoked or for another
    /// resource.
    active: bool,
    #[serde(flatten)]
    details: Option<ActiveTokenDetails>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Details")]
struct ActiveTokenDetails {
    /// The effective scopes, limited to those that the resource lists.
    scope: String,
    token_type: &'static str,
    iss: String,
    aud: String,
    exp: u64,
    /// The approver's stable id.
    sub: String,
    /// The approver's verified email address.
    username: String,
    organization: String,
    /// The project that the call acts on.
    project: String,
    credential: String,
    kind: &'static str,
}

/// Authorizes one call with the token at the calling resource, and charges the project's budget.
/// Every rejection except a rate limit is reported as an inactive token.
pub async fn handle_introspection_request(
    ctx: &RequestContext,
    AuthenticatedIntrospection(listed, request): AuthenticatedIntrospection,
) -> Result<TypedResponse<Json<IntrospectionResponse>>, HttpError> {
    let call = IntrospectionCall { ctx, listed: &listed, request: &request };
    Ok(TypedResponse::new(match pipeline::run_call::<IntrospectionCall>(ctx, None, call).await {
        Ok(response) => response,
        Err(IntrospectionError::Http(error)) => return Err(error),
        Err(IntrospectionError::Inactive) => {
            Json(IntrospectionResponse { active: false, details: None }).into_response()
        }
    }))
}

/// The call that a listed resource has received, which Doorward must authorize and charge.
struct IntrospectionCall<'a> {
    ctx: &'a RequestContext,
    listed: &'a ListedResource,
    request: &'a IntrospectionRequest,
}

enum IntrospectionError {
    /// The response must not say why the token is rejected (RFC 7662 section 2.2).
    Inactive,
    Http(HttpError),
}

impl From<HttpError> for IntrospectionError {
    fn from(error: HttpError) -> Self {
        Self::Http(error)
    }
}

impl Protocol for IntrospectionCall<'_> {
    type Request = Self;
    type Arguments = ();
    type Error = IntrospectionError;

    fn authenticate(
        ctx: &RequestContext,
        _: Option<&Door>,
        call: &Self,
    ) -> Result<AccessToken, IntrospectionError> {
        bearer::verify_token(ctx, require_field("token", &call.request.token)?).ok_or_else(|| {
            ctx.log.record_rejection(
                ErrorCode::Unauthorized.name(),
                &"this service did not issue the token",
            );
            IntrospectionError::Inactive
        })
    }

    async fn parse(call: Self, _: &AccessToken) -> Result<Self, IntrospectionError> {
        Ok(call)
    }

    fn match_rule(&self) -> RuleMatch<'_> {
        RuleMatch {
            project: self.request.project.as_deref(),
            listed_resource: Some(&self.listed.url),
            ..RuleMatch::new(None, Charge::Budget(self.request.cost.unwrap_or(LimitKind::Read)))
        }
    }

    async fn read_arguments(&self, _: &AccessToken) -> Result<(), IntrospectionError> {
        Ok(())
    }

    async fn forward(&self, (): (), permit: &Permit<'_>) -> Result<Response, IntrospectionError> {
        let (Self { ctx, listed, .. }, caller) = (self, permit.caller());
        let details = ActiveTokenDetails {
            scope: ctx.policy().filter_scopes_for_resource(listed, &caller.scopes).join(" "),
            token_type: "Bearer",
            iss: ctx.settings.issuer.to_string(),
            aud: listed.url.clone(),
            exp: caller.credential.expires_at.as_seconds(),
            sub: caller.approver.user.id.to_string(),
            username: caller.approver.user.email.to_string(),
            organization: caller.organization.id.to_string(),
            project: caller.project.id.to_string(),
            credential: caller.credential_id.to_string(),
            kind: caller.credential.grant.kind.as_str(),
        };
        Ok(Json(IntrospectionResponse { active: true, details: Some(details) }).into_response())
    }

    fn reject(&self, rejection: Rejection) -> Result<Response, IntrospectionError> {
        match rejection.into_http_error() {
            error if error.code() == ErrorCode::RateLimited => Err(error.into()),
            _ => Err(IntrospectionError::Inactive),
        }
    }
}
