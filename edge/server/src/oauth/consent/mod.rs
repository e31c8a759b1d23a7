//! The consent step that all flows share: it shows a request, and turns the form into a grant.

mod view;

use crate::accounts::onboarding;
use crate::auth::session::SessionUser;
use crate::context::RequestContext;
use crate::error::HttpError;
use crate::host::random::Random;
use crate::http::extract::invalid_request;
use crate::{InternalError, Response};
use doorward_policy::Policy;
use doorward_policy::approval::{AccessRequest, ApprovalError, Consent};
use doorward_policy::consent::{select_project, was_offered};
use doorward_policy::credential::Grant;
use doorward_policy::id::{ProjectId, UserId};
use doorward_policy::label::Label;
use doorward_policy::redirect::RedirectDestination;
use doorward_policy::user_code::UserCode;
use doorward_store::audit::{AuditDetails, AuditEventType};
use doorward_store::decisions::RecordDecision;
use doorward_store::organization::MembershipDetails;
use http::StatusCode;
use schemars::JsonSchema;
use serde::Deserialize;

/// The parameters that a flow passes to the consent page.
pub struct ConsentRequest<'a> {
    /// The requested credential kind, scopes and audience.
    pub access_request: &'a AccessRequest,
    /// The name that the client gave itself, which is unverified.
    pub client_name: Option<&'a Label>,
    /// The host of the client's metadata document.
    pub metadata_host: Option<&'a str>,
    /// Displayed next to the unverified name.
    pub confirmation_hint: ConfirmationHint<'a>,
    /// Identifies the request in the CSRF token, so that the form cannot decide another request.
    pub csrf_subject: String,
    /// The URL that the form posts to.
    pub form_action: String,
    /// The names and values of additional form fields.
    pub hidden_fields: Vec<(&'static str, String)>,
    /// The path that reopens this request after a sign-in or the creation of an organization.
    pub return_path: String,
    /// Whether the page warns that an earlier approval of this request is still in effect.
    pub has_prior_approval: bool,
}

/// The value by which a user can confirm that they started the request.
pub enum ConfirmationHint<'a> {
    /// The code that the agent displays.
    UserCode(&'a UserCode),
    /// The receiver of the authorization code.
    Redirect(RedirectDestination<'a>),
}

/// The fields of the submitted consent form.
#[derive(Deserialize, JsonSchema)]
pub struct ConsentForm {
    /// The CSRF token.
    pub form_token: Option<String>,
    /// The button that the user pressed.
    pub decision: Option<ConsentDecision>,
    organization: Option<String>,
    project: Option<String>,
    /// The digest of the scopes that the page offered in each organization.
    #[serde(rename = "shown")]
    shown_digests: Option<String>,
    /// Present if the page was rendered with [`ConsentRequest::has_prior_approval`].
    pub prior_approval_shown: Option<String>,
}

/// The values of the form's `decision` field.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ConsentDecision {
    Approve,
    /// Approves only the scopes that the user's role covers.
    ApproveCovered,
    Deny,
}

/// The result of a submitted consent form. The flow stores it.
pub enum ConsentOutcome {
    Approved(Grant),
    /// Holds the command that records the audit event, unless the user is in no organization.
    Denied(Option<Box<RecordDecision>>),
    /// The form is invalid. The response shows it again with the error, and the request stays
    /// pending.
    Invalid(Response),
}

/// The reason for rejecting a consent form, as a message for the user.
struct ConsentError {
    status: StatusCode,
    message: &'static str,
}

/// Renders the consent page. A user with no organization is first redirected to create or join one.
pub async fn show_consent_page(
    ctx: &RequestContext,
    session_user: &SessionUser,
    consent_request: &ConsentRequest<'_>,
) -> Result<Response, HttpError> {
    let memberships = session_user.load_memberships(ctx).await?;
    if memberships.is_empty() {
        return onboarding::redirect_to_onboarding(ctx, session_user, &consent_request.return_path)
            .await;
    }
    Ok(view::render_consent_page(ctx, session_user, &memberships, consent_request, None))
}

/// Validates `consent_form` against the user's current memberships. The caller must have verified
/// its CSRF token.
pub async fn process_consent(
    ctx: &RequestContext,
    session_user: &SessionUser,
    consent_request: &ConsentRequest<'_>,
    consent_form: &ConsentForm,
) -> Result<ConsentOutcome, HttpError> {
    let decision =
        consent_form.decision.ok_or_else(|| invalid_request("decision must be approve or deny"))?;
    let memberships = session_user.load_memberships(ctx).await?;
    let user = &session_user.user.id;
    if decision == ConsentDecision::Deny {
        let membership =
            consent_form.find_selected_membership(&memberships).or(memberships.first());
        let denial_event = membership
            .map(|membership| build_denial_event(&ctx.random, user, membership, consent_request))
            .transpose()?;
        return Ok(ConsentOutcome::Denied(denial_event.map(Box::new)));
    }
    let access_request = consent_request.access_request;
    match build_grant(ctx.policy(), user, &memberships, access_request, consent_form) {
        Ok(grant) => Ok(ConsentOutcome::Approved(grant)),
        Err(error) => {
            ctx.log.record_rejection("page", &error.message);
            let rejected = Some((consent_form, error));
            let page = view::render_consent_page(
                ctx,
                session_user,
                &memberships,
                consent_request,
                rejected,
            );
            Ok(ConsentOutcome::Invalid(page))
        }
    }
}

fn build_denial_event(
    random: &Random,
    user: &UserId,
    membership: &MembershipDetails,
    consent_request: &ConsentRequest,
) -> Result<RecordDecision, InternalError> {
    Ok(RecordDecision {
        organization: membership.organization.id.clone(),
        id: random.generate_id("denial_")?,
        user: user.clone(),
        event_type: AuditEventType::Denied,
        details: AuditDetails {
            kind: Some(consent_request.access_request.kind),
            name: consent_request.client_name.cloned(),
            scopes: consent_request.access_request.scopes.clone(),
            ..AuditDetails::default()
        },
    })
}

fn build_grant(
    policy: &Policy,
    approver: &UserId,
    memberships: &[MembershipDetails],
    access_request: &AccessRequest,
    consent_form: &ConsentForm,
) -> Result<Grant, ConsentError> {
    let bad_request = |message| ConsentError { status: StatusCode::BAD_REQUEST, message };
    let membership = consent_form
        .find_selected_membership(memberships)
        .ok_or(bad_request("Choose one of your organizations."))?;
    let projects = membership.projects.iter().map(|project| &project.id);
    let project = select_project(consent_form.get_selected_project(), projects)
        .map_err(|_| bad_request("That organization has no such project. Choose another."))?;
    let consent = Consent {
        approver: approver.clone(),
        membership: membership.membership.clone(),
        organization: membership.organization.id.clone(),
        project,
        accept_partial: consent_form.decision == Some(ConsentDecision::ApproveCovered),
    };
    let grant = policy.approve_request(access_request, consent)?;
    if !was_offered(&grant, consent_form.shown_digests.as_deref().unwrap_or_default()) {
        let message =
            "What the agent would get has changed since this page was shown. Check it again.";
        return Err(ConsentError { status: StatusCode::CONFLICT, message });
    }
    Ok(grant)
}

impl ConsentForm {
    fn find_selected_membership<'a>(
        &self,
        memberships: &'a [MembershipDetails],
    ) -> Option<&'a MembershipDetails> {
        memberships.iter().find(|membership| {
            self.organization.as_deref() == Some(membership.organization.id.as_str())
        })
    }

    fn get_selected_project(&self) -> &str {
        self.project.as_deref().unwrap_or(ProjectId::DEFAULT)
    }
}

impl From<ApprovalError> for ConsentError {
    fn from(error: ApprovalError) -> Self {
        let message = match error {
            ApprovalError::NeedsAdmin => "Only an admin of that organization can approve this.",
            ApprovalError::AboveRole | ApprovalError::NotMember => {
                "Your role in that organization does not cover all that the agent asks for."
            }
        };
        Self { status: StatusCode::FORBIDDEN, message }
    }
}
