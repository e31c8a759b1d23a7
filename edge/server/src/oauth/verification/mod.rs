//! The verification page, where a user enters a user code and then decides its pending
//! authorization (RFC 8628 section 3.3).

mod view;

use super::consent::{self, ConfirmationHint, ConsentForm, ConsentOutcome, ConsentRequest};
use super::pending_authorization::compute_submitted_hashes;
use super::prior_decision;
use super::sealed_credential::seal_credential;
use crate::accounts::onboarding;
use crate::auth::session::SessionUser;
use crate::auth::throttle::UserCodeAttempt;
use crate::context::RequestContext;
use crate::error::HttpError;
use crate::html::page;
use crate::http::extract::{Form, Query};
use crate::{InternalError, Response, paths, sign_in};
use doorward_policy::consent::select_approver_email;
use doorward_policy::id::AuthorizationId;
use doorward_policy::pending_authorization::PendingRequest;
use doorward_policy::user_code::{UserCode, UserCodeError};
use doorward_store::pending_authorizations::{
    AuthorizationPreview, DecideAuthorization, PreviewAuthorization, SubmittedHashes,
};
use schemars::JsonSchema;
use serde::Deserialize;
use view::{NO_MATCH_MESSAGE, NOT_PENDING_MESSAGE};

/// The values that identify a pending authorization, from the page's query or form.
#[derive(Deserialize, JsonSchema)]
pub struct VerificationParams {
    user_code: Option<String>,
    claim_attempt_token: Option<String>,
}

/// The body of both the code form and the consent form. Only the latter has a `decision`.
#[derive(Deserialize, JsonSchema)]
pub struct VerificationForm {
    #[serde(flatten)]
    params: VerificationParams,
    #[serde(flatten)]
    consent_form: ConsentForm,
}

/// Returns the page's path with `claim_attempt_token`, or else with `user_code`. It never has both,
/// because a `service_auth` user must receive them separately.
pub(super) fn build_page_path(
    user_code: Option<&str>,
    claim_attempt_token: Option<&str>,
) -> String {
    let link_parameter = claim_attempt_token.map(|token| ("claim_attempt_token", token));
    page::build_link(
        paths::VERIFICATION,
        link_parameter.or(user_code.map(|code| ("user_code", code))),
    )
}

/// Handles `GET`. It only shows the form, so following a link neither approves nor counts as a
/// user-code attempt.
pub async fn show_code_form(
    ctx: &RequestContext,
    Query(mut params): Query<VerificationParams>,
) -> Result<Response, HttpError> {
    let return_path = ctx.request.get_path_and_query();
    let Some(session_user) = SessionUser::load(ctx).await? else {
        return Ok(sign_in::redirect_to_sign_in(ctx, return_path));
    };
    if session_user.load_memberships(ctx).await?.is_empty() {
        return onboarding::redirect_to_onboarding(ctx, &session_user, return_path).await;
    }
    // With a `service_auth` link, the user must type the code.
    params.user_code.take_if(|_| params.claim_attempt_token.is_some());
    Ok(view::render_code_form(ctx, &session_user, &params, None))
}

/// Handles `POST`: shows the consent page for a user code, or records the decision from that page.
pub async fn submit_form(
    ctx: &RequestContext,
    Form(VerificationForm { params, consent_form }): Form<VerificationForm>,
) -> Result<Response, HttpError> {
    let has_decision = consent_form.decision.is_some();
    let session_user = if has_decision {
        let (subject, token) = (params.format_csrf_subject(), consent_form.form_token.as_deref());
        SessionUser::from_csrf_form(ctx, &subject, token).await?
    } else if let Some(session_user) = SessionUser::load(ctx).await? {
        session_user
    } else {
        return Ok(sign_in::redirect_to_sign_in(ctx, &params.build_return_path()));
    };
    let code = match params.parse_user_code() {
        Ok(code) => code,
        Err(error) => {
            let message = error.to_string();
            return Ok(view::render_code_form(ctx, &session_user, &params, Some(&message)));
        }
    };
    let submission = CodeSubmission { ctx, session_user, params, code };
    if has_decision {
        submission.submit_decision(&consent_form).await
    } else {
        submission.look_up_code().await
    }
}

/// A well-formed user code that a signed-in user has submitted.
struct CodeSubmission<'a> {
    ctx: &'a RequestContext,
    session_user: SessionUser,
    params: VerificationParams,
    code: UserCode,
}

impl CodeSubmission<'_> {
    /// Shows the code's pending authorization. A code that matches none counts as a failed attempt.
    async fn look_up_code(&self) -> Result<Response, HttpError> {
        let attempt = UserCodeAttempt::count_attempt(self.ctx, &self.session_user.user.id).await?;
        let Some(preview) = self.load_preview().await? else {
            return Ok(self.render_code_error(NO_MATCH_MESSAGE));
        };
        attempt.refund_attempt(self.ctx).await?;
        self.show_preview(preview).await
    }

    /// Records the decision, if the authorization is still pending. It counts no attempt, because
    /// the form's CSRF token proves that this session has already entered the correct code.
    async fn submit_decision(&self, form: &ConsentForm) -> Result<Response, HttpError> {
        match self.load_preview().await? {
            Some(AuthorizationPreview::Pending(id, request)) => {
                self.record_decision(id, &request, form).await
            }
            Some(preview) => self.show_preview(preview).await,
            None => Ok(self.render_code_error(NOT_PENDING_MESSAGE)),
        }
    }

    async fn load_preview(&self) -> Result<Option<AuthorizationPreview>, InternalError> {
        let command = PreviewAuthorization {
            shard: self.code.get_shard(),
            submitted_hashes: self.compute_hashes(),
            verified_emails: self.session_user.addresses.clone(),
        };
        self.ctx.store.execute(command).await
    }

    async fn show_preview(&self, preview: AuthorizationPreview) -> Result<Response, HttpError> {
        let Self { ctx, session_user, params, code } = self;
        match preview {
            AuthorizationPreview::Pending(_, request) => {
                let consent_request = params.build_consent_request(code, &request);
                consent::show_consent_page(ctx, session_user, &consent_request).await
            }
            AuthorizationPreview::Decided(decision) => {
                let path = params.build_return_path();
                prior_decision::show_for_pending_authorization(ctx, session_user, decision, &path)
                    .await
            }
            AuthorizationPreview::Expired => {
                Ok(view::render_expired_page(ctx, session_user, params))
            }
            AuthorizationPreview::WrongUser => {
                Ok(view::render_wrong_user_page(ctx, session_user, params))
            }
        }
    }

    async fn record_decision(
        &self,
        id: AuthorizationId,
        request: &PendingRequest,
        form: &ConsentForm,
    ) -> Result<Response, HttpError> {
        let Self { ctx, session_user, params, code } = self;
        let consent_request = params.build_consent_request(code, request);
        let outcome = consent::process_consent(ctx, session_user, &consent_request, form).await?;
        let (sealed_credential, denial) = match outcome {
            ConsentOutcome::Approved(grant) => {
                let email = select_approver_email(request, &session_user.user.email).clone();
                let (keys, name) = (&ctx.settings.keys, request.client_name.clone());
                (Some(seal_credential(keys, &ctx.random, grant, name, email)?), None)
            }
            ConsentOutcome::Denied(denial) => (None, denial.map(|denial| *denial)),
            ConsentOutcome::Invalid(page) => return Ok(page),
        };
        let approval = sealed_credential.as_ref().map(|sealed| sealed.approval.to_decision());
        let (is_approved, audit_event) = (approval.is_some(), approval.or(denial.clone()));
        let command = DecideAuthorization {
            id,
            submitted_hashes: self.compute_hashes(),
            verified_emails: session_user.addresses.clone(),
            sealed_credential,
            denial,
        };
        match ctx.store.execute(command).await? {
            Ok(()) => {
                if let Some(audit_event) = audit_event {
                    ctx.store.execute(audit_event).await?;
                }
                Ok(view::render_decision_page(ctx, request, is_approved))
            }
            Err(Some(preview)) => self.show_preview(preview).await,
            Err(None) => Ok(self.render_code_error(NOT_PENDING_MESSAGE)),
        }
    }

    fn compute_hashes(&self) -> SubmittedHashes {
        let link_token = self.params.claim_attempt_token.as_deref();
        compute_submitted_hashes(&self.ctx.settings.keys, &self.code, link_token)
    }

    fn render_code_error(&self, message: &str) -> Response {
        view::render_code_form(self.ctx, &self.session_user, &self.params, Some(message))
    }
}

impl VerificationParams {
    fn parse_user_code(&self) -> Result<UserCode, UserCodeError> {
        UserCode::parse(self.user_code.as_deref().unwrap_or_default())
    }

    /// Returns the path that reopens this request.
    fn build_return_path(&self) -> String {
        build_page_path(self.user_code.as_deref(), self.claim_attempt_token.as_deref())
    }

    fn format_csrf_subject(&self) -> String {
        let code = self.parse_user_code().map(|code| code.expose_secret());
        format!(
            "{} {} {}",
            paths::VERIFICATION,
            code.unwrap_or_default(),
            self.claim_attempt_token.as_deref().unwrap_or_default()
        )
    }

    fn build_consent_request<'a>(
        &self,
        code: &'a UserCode,
        request: &'a PendingRequest,
    ) -> ConsentRequest<'a> {
        ConsentRequest {
            access_request: &request.access,
            client_name: request.client_name.as_ref(),
            metadata_host: None,
            confirmation_hint: ConfirmationHint::UserCode(code),
            csrf_subject: self.format_csrf_subject(),
            form_action: paths::VERIFICATION.into(),
            return_path: self.build_return_path(),
            has_prior_approval: false,
            hidden_fields: [("user_code", code.expose_secret())]
                .into_iter()
                .chain(self.claim_attempt_token.clone().map(|token| ("claim_attempt_token", token)))
                .collect(),
        }
    }
}
