//! The page for a request that was already approved or denied, and the revocation that it offers.
//!
//! The first decision is final. A user who denies a request after its approval, for example from a
//! second tab, must learn that the agent has access, and be able to revoke it.

use crate::auth::csrf::WithCsrfToken;
use crate::auth::session::SessionUser;
use crate::context::RequestContext;
use crate::error::HttpError;
use crate::host::store::StoreClient;
use crate::html::page;
use crate::http::extract::{Form, invalid_request};
use crate::{InternalError, Response, paths};
use doorward_policy::access::AccessError;
use doorward_policy::id::{AuthorizationId, CredentialId, OrganizationId, UserId};
use doorward_store::audit::{AuditDetails, AuditEventType};
use doorward_store::authorization_codes::{HasCodeApproval, RevokeCodeApprovals};
use doorward_store::credential_index::RevokeCredentialAsMember;
use doorward_store::credentials::{Approval, RevalidateCredential, StaleApprovalError};
use doorward_store::decisions::RecordDecision;
use doorward_store::member_command::{AsMember, DomainError};
use doorward_store::pending_authorizations::{PriorDecision, WithdrawApproval};
use http::StatusCode;
use maud::{Html, html};
use schemars::JsonSchema;
use serde::Deserialize;

const TITLE: &str = "This request is already answered";

/// Identifies an approval: `claim` and `credential` for a pending authorization, or
/// `request_digest` for an authorization code. The CSRF token covers all four fields.
#[derive(Default, Deserialize, JsonSchema)]
pub struct RevocationForm {
    organization: String,
    claim: Option<String>,
    credential: Option<String>,
    request_digest: Option<String>,
}

impl RevocationForm {
    fn list_fields(&self) -> [(&str, Option<&String>); 4] {
        [
            ("organization", Some(&self.organization)),
            ("claim", self.claim.as_ref()),
            ("credential", self.credential.as_ref()),
            ("request_digest", self.request_digest.as_ref()),
        ]
    }

    fn format_csrf_subject(&self) -> String {
        page::build_link(
            paths::REVOKE_APPROVAL,
            self.list_fields()
                .into_iter()
                .filter_map(|(name, value)| Some((name, value?.as_str()))),
        )
    }

    fn render_form(&self, ctx: &RequestContext, session_user: &SessionUser) -> Html {
        html! {
            p { "If you did not mean to approve it, revoke its access. Otherwise you can close this page." }
            form method="post" action=(paths::REVOKE_APPROVAL) {
                input type="hidden" name="form_token" value=(session_user.create_csrf_token(ctx, &self.format_csrf_subject()));
                @for (name, value) in self.list_fields() {
                    @if let Some(value) = value { input type="hidden" name=(name) value=(value); }
                }
                button .danger { "Revoke access" }
            }
        }
    }
}

/// Shows the decision on a pending authorization. Signing out redirects to `return_path`.
pub async fn show_for_pending_authorization(
    ctx: &RequestContext,
    session_user: &SessionUser,
    decision: PriorDecision,
    return_path: &str,
) -> Result<Response, HttpError> {
    let PriorDecision::Approved { authorization_id, approval, is_consumed } = decision else {
        let content = html! {
            p { "It was " strong { "denied" } ", so the agent has no access. To connect it, ask the agent to start again." }
        };
        return Ok(render_page(ctx, session_user, content, return_path));
    };
    let mut next_step = html! {
        p { "The person who approved it, or an admin of their organization, can revoke its access under API Keys in the " a href=(paths::CONSOLE) { "console" } "." }
    };
    if let Some(Approval { credential, grant, .. }) = approval.map(|approval| *approval) {
        let organization = grant.organization.clone();
        let recheck = RevalidateCredential {
            organization: organization.clone(),
            credential: credential.clone(),
        };
        if let Err(StaleApprovalError::Access(AccessError::Revoked)) =
            ctx.store.execute(recheck).await?
        {
            let content = html! {
                p { "It was approved and then " strong { "revoked" } ", so the agent has no access. To connect it, ask the agent to start again." }
            };
            return Ok(render_page(ctx, session_user, content, return_path));
        }
        let membership = session_user.load_membership(ctx, organization.as_str()).await?;
        if membership.is_some_and(|membership| {
            ctx.policy().can_manage_credential(&membership.membership, &grant)
        }) {
            let form = RevocationForm {
                organization: organization.to_string(),
                claim: Some(authorization_id.to_string()),
                credential: Some(credential.to_string()),
                request_digest: None,
            };
            next_step = form.render_form(ctx, session_user);
        }
    }
    let content = html! {
        p {
            "It was " strong { "approved" } ", and that approval stands. The agent "
            @if is_consumed { "has picked up" } @else { "can pick up" } " its credential."
        }
        (next_step)
    };
    Ok(render_page(ctx, session_user, content, return_path))
}

/// Finds the user's approval of an authorization request, and returns the form that revokes it.
/// Returns `None` if that request has no unredeemed code and no unrevoked credential.
pub async fn find_code_approval(
    store: &StoreClient,
    session_user: &SessionUser,
    request_digest: &str,
) -> Result<Option<RevocationForm>, HttpError> {
    for organization in session_user.list_organization_ids() {
        let command = HasCodeApproval { request_digest: request_digest.into() };
        let query = AsMember {
            organization: organization.clone(),
            user: session_user.user.id.clone(),
            command,
        };
        if store.execute(query).await?.unwrap_or(false) {
            return Ok(Some(RevocationForm {
                organization: organization.to_string(),
                request_digest: Some(request_digest.into()),
                ..RevocationForm::default()
            }));
        }
    }
    Ok(None)
}

/// Shows the approval of an authorization request that [`find_code_approval`] found.
pub fn show_for_code(
    ctx: &RequestContext,
    session_user: &SessionUser,
    form: &RevocationForm,
    return_path: &str,
) -> Response {
    let content = html! {
        p { "You " strong { "approved" } " it earlier, and that approval stands. The application has been given access." }
        (form.render_form(ctx, session_user))
    };
    render_page(ctx, session_user, content, return_path)
}

fn render_page(
    ctx: &RequestContext,
    session_user: &SessionUser,
    content: Html,
    return_path: &str,
) -> Response {
    page::render_page(
        ctx,
        StatusCode::CONFLICT,
        TITLE,
        html! { (content) (session_user.render_footer(ctx, return_path)) },
    )
}

/// Revokes the approval that the form identifies, whether or not the agent has redeemed it.
pub async fn revoke_approval(
    ctx: &RequestContext,
    Form(WithCsrfToken { form_token, fields: form }): Form<WithCsrfToken<RevocationForm>>,
) -> Result<Response, HttpError> {
    let session_user =
        SessionUser::from_csrf_form(ctx, &form.format_csrf_subject(), form_token.as_deref())
            .await?;
    let (organization, user) =
        (OrganizationId::new(form.organization), session_user.user.id.clone());
    let result = match (form.claim, form.credential, form.request_digest) {
        (Some(authorization_id), Some(credential), None) => {
            let (id, credential) =
                (AuthorizationId::new(authorization_id), CredentialId::new(credential));
            withdraw_approval(&ctx.store, organization, user, id, credential).await?
        }
        (None, None, Some(request_digest)) => {
            let command = RevokeCodeApprovals { request_digest };
            ctx.store.execute(AsMember { organization, user, command }).await?
        }
        _ => {
            return Err(invalid_request("expected either claim and credential, or request_digest"));
        }
    };
    if let Err(DomainError::NotFound) = result {
        let content = html! {
            p { "Either the approval expired before the agent picked up its credential, or you can no longer manage that credential. Check API Keys in the " a href=(paths::CONSOLE) { "console" } "." }
        };
        return Ok(page::render_page(ctx, StatusCode::NOT_FOUND, "Nothing was revoked", content));
    }
    result?;
    let content = html! { (page::render_decision_icon(false)) p { "The agent has no access. You can close this page." } };
    Ok(page::render_page(ctx, StatusCode::OK, "Revoked", content))
}

/// Withdraws the approval of the pending authorization `id`, and revokes its `credential` if that
/// has been issued.
async fn withdraw_approval(
    store: &StoreClient,
    organization: OrganizationId,
    user: UserId,
    id: AuthorizationId,
    credential: CredentialId,
) -> Result<Result<(), DomainError>, InternalError> {
    let denial = RecordDecision {
        organization: organization.clone(),
        id: format!("withdrawal_{credential}"),
        user: user.clone(),
        event_type: AuditEventType::Revoked,
        details: AuditDetails { credential: Some(credential.clone()), ..AuditDetails::default() },
    };
    // After this command no redemption can return the token. A token that was returned earlier has
    // a credential record, which the next command revokes.
    let denial = store.execute(WithdrawApproval { id, denial }).await?;
    let command = RevokeCredentialAsMember(credential);
    let result = store.execute(AsMember { organization, user, command }).await?;
    match denial {
        Some(denial) => store.execute(denial).await.map(Ok),
        None => Ok(result),
    }
}
