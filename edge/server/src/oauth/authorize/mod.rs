//! The authorization endpoint (RFC 6749 section 4.1.1). It stores nothing until a user decides.

mod request;

use super::client::ClientSource;
use super::consent::{self, ConsentForm, ConsentOutcome};
use super::prior_decision;
use crate::auth::session::SessionUser;
use crate::context::RequestContext;
use crate::error::{ErrorCode, HttpError};
use crate::http::extract::{Form, FromRequest, Query};
use crate::http::response;
use crate::token::{Token, TokenType};
use crate::{Response, sign_in};
use doorward_policy::authorization_code::CodeBinding;
use doorward_policy::credential::Grant;
use doorward_store::authorization_codes::IssueCode;
use doorward_store::clients::PersistClient;
use doorward_store::member_command::AsMember;
use request::{AuthorizationRequest, ResolvedRequest};

/// Handles `GET`: validates the request, and shows the consent page after sign-in.
pub async fn show_consent_page(
    ctx: &RequestContext,
    Query(request): Query<AuthorizationRequest>,
) -> Result<Response, HttpError> {
    let session_user = SessionUser::load(ctx).await?;
    let request_digest = request.compute_digest();
    let Some(resolved) = request.resolve_client(ctx, session_user.as_ref()).await? else {
        return Ok(require_sign_in(ctx));
    };
    let access_request = match resolved.validate_parameters(&ctx.settings) {
        Ok((access_request, _)) => access_request,
        Err(error) => return Ok(resolved.respond_with_error(ctx, session_user.is_some(), &error)),
    };
    let Some(session_user) = session_user else { return Ok(require_sign_in(ctx)) };
    let prior_approval =
        prior_decision::find_code_approval(&ctx.store, &session_user, &request_digest).await?;
    let consent_request =
        resolved.build_consent_request(&ctx.request, &access_request, prior_approval.is_some());
    consent::show_consent_page(ctx, &session_user, &consent_request).await
}

/// Handles `POST`: records the user's decision, and redirects to the client with a code or an
/// error.
pub async fn submit_decision(
    ctx: &RequestContext,
    Form(form): Form<ConsentForm>,
) -> Result<Response, HttpError> {
    let Query(request) = Query::<AuthorizationRequest>::from_request(ctx).await?;
    let (subject, request_digest) = (request.format_csrf_subject(), request.compute_digest());
    let session_user =
        SessionUser::from_csrf_form(ctx, &subject, form.form_token.as_deref()).await?;
    let Some(resolved) = request.resolve_client(ctx, Some(&session_user)).await? else {
        return Ok(require_sign_in(ctx));
    };
    let (access_request, binding) = resolved.validate_parameters(&ctx.settings)?;
    let was_warned = form.prior_approval_shown.is_some();
    let consent_request = resolved.build_consent_request(&ctx.request, &access_request, was_warned);
    match consent::process_consent(ctx, &session_user, &consent_request, &form).await? {
        ConsentOutcome::Approved(grant) => {
            issue_code(ctx, resolved, binding, grant, request_digest).await
        }
        ConsentOutcome::Denied(denial_event) => {
            // A denial does not undo an approval from another tab, and the user must be told so.
            if !was_warned
                && let Some(approval) =
                    prior_decision::find_code_approval(&ctx.store, &session_user, &request_digest)
                        .await?
            {
                let path = &consent_request.return_path;
                return Ok(prior_decision::show_for_code(ctx, &session_user, &approval, path));
            }
            if let Some(denial_event) = denial_event {
                ctx.store.execute(*denial_event).await?;
            }
            let error = HttpError::new(ErrorCode::AccessDenied, "the user denied the request");
            Ok(response::create_redirect(&resolved.report_error(ctx, &error)))
        }
        ConsentOutcome::Invalid(page) => Ok(page),
    }
}

/// Stores an authorization code for `grant`, and redirects to the client with it (RFC 6749 section
/// 4.1.2).
async fn issue_code(
    ctx: &RequestContext,
    resolved: ResolvedRequest,
    binding: CodeBinding,
    grant: Grant,
    request_digest: String,
) -> Result<Response, HttpError> {
    let (organization, user) = (grant.organization.clone(), grant.approver.clone());
    let (keys, token_type) = (&ctx.settings.keys, TokenType::AuthorizationCode);
    let code = Token::generate_for_organization(keys, &ctx.random, token_type, &organization)?;
    let url = resolved.build_redirect_url(&ctx.settings.issuer, [("code", code.expose_secret())]);
    if let ClientSource::Registered(registration) = resolved.client.source
        && !registration.is_approved
    {
        ctx.store.execute(PersistClient(registration)).await?;
    }
    let (id, client_name) = (code.get_authorization_id(), resolved.client.profile.name);
    let command = IssueCode { id, binding, grant, client_name, request_digest };
    ctx.store.execute(AsMember { organization, user, command }).await??;
    Ok(response::create_redirect(&url))
}

fn require_sign_in(ctx: &RequestContext) -> Response {
    sign_in::redirect_to_sign_in(ctx, ctx.request.get_path_and_query())
}
