//! The page where an invited user accepts or declines an invitation.

use crate::accounts::onboarding;
use crate::auth::csrf::CsrfForm;
use crate::auth::session::SessionUser;
use crate::context::RequestContext;
use crate::error::{ErrorCode, HttpError};
use crate::html::page;
use crate::html::return_to::ReturnTo;
use crate::http::extract::Query;
use crate::http::response;
use crate::{Response, paths};
use doorward_policy::id::{MembershipId, OrganizationId, UserId};
use doorward_store::invitations::{ReceivedInvitation, RespondToInvitation};
use doorward_store::users::IndexMembership;
use http::StatusCode;
use maud::html;
use schemars::JsonSchema;
use serde::Deserialize;

/// The form that accepts or declines an invitation.
#[derive(Deserialize, JsonSchema)]
pub struct JoinForm {
    decision: JoinDecision,
    #[serde(flatten)]
    return_to: ReturnTo,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum JoinDecision {
    Accept,
    Decline,
}

/// Shows the user's invitation to the path's `{organization}`, or redirects a user who is already a
/// member.
pub async fn show_invitation(
    ctx: &RequestContext,
    (session_user, Query(return_to)): (SessionUser, Query<ReturnTo>),
) -> Result<Response, HttpError> {
    let id = OrganizationId::new(ctx.get_path_parameter("organization"));
    if session_user.load_membership(ctx, id.as_str()).await?.is_some() {
        return Ok(redirect_after_join(ctx, &return_to, &id));
    }
    let invitations = onboarding::list_invitations(&ctx.store, &session_user.addresses).await?;
    Ok(match invitations.into_iter().find(|received| received.organization.id == id) {
        Some(received) => render_invitation(ctx, &session_user, received, &return_to),
        None => render_missing_invitation(ctx, &session_user),
    })
}

/// Accepts or declines the user's invitation to the path's `{organization}`.
pub async fn respond_to_invitation(
    ctx: &RequestContext,
    CsrfForm(session_user, form): CsrfForm<JoinForm>,
) -> Result<Response, HttpError> {
    let id = OrganizationId::new(ctx.get_path_parameter("organization"));
    let membership = match form.decision {
        JoinDecision::Accept => Some(reserve_membership(ctx, &session_user.user.id, &id).await?),
        JoinDecision::Decline => None,
    };
    let account = session_user.to_account();
    let command = RespondToInvitation { organization: id.clone(), account, membership };
    ctx.store.execute(command).await??;
    Ok(match form.decision {
        JoinDecision::Accept => redirect_after_join(ctx, &form.return_to, &id),
        JoinDecision::Decline => form.return_to.redirect(ctx),
    })
}

/// Adds `organization` to the index of `user`, subject to the user's limit, and returns an id for
/// the membership. The index entry must exist first, so that a suspension finds the membership.
async fn reserve_membership(
    ctx: &RequestContext,
    user: &UserId,
    organization: &OrganizationId,
) -> Result<MembershipId, HttpError> {
    let command = IndexMembership { user: user.clone(), organization: organization.clone() };
    let result = ctx.store.execute(command).await?;
    result.map_err(|error| HttpError::new(ErrorCode::Conflict, error))?;
    Ok(ctx.random.generate_membership_id()?)
}

/// Redirects to `return_to`, or to the organization's page if `return_to` is the default.
fn redirect_after_join(
    ctx: &RequestContext,
    return_to: &ReturnTo,
    id: &OrganizationId,
) -> Response {
    match return_to.path() {
        paths::CONSOLE => {
            let path = format!("{}/{id}", paths::CONSOLE);
            response::create_redirect(&ctx.settings.build_url(&path))
        }
        _ => return_to.redirect(ctx),
    }
}

fn render_invitation(
    ctx: &RequestContext,
    session_user: &SessionUser,
    ReceivedInvitation { organization, invitation }: ReceivedInvitation,
    return_to: &ReturnTo,
) -> Response {
    let content = html! {
        .requester {
            p { strong { bdi { (organization.name) } } " " span .tag { (invitation.role) } }
            p { strong { (invitation.inviter_email) } " invited " (invitation.email) "." }
            small { "Anyone can give an organization any name. Join only if you know who that is." }
        }
        (session_user.render_csrf_form(ctx, &onboarding::build_join_path(&organization.id), "", html! {
            (return_to)
            .actions {
                button name="decision" value="decline" { "Decline" }
                button .primary name="decision" value="accept" { "Join" }
            }
            (return_to.render_next_step())
        }))
        (session_user.render_footer(ctx, ctx.request.get_path_and_query()))
    };
    page::render_page(ctx, StatusCode::OK, "Join this organization?", content)
}

fn render_missing_invitation(ctx: &RequestContext, session_user: &SessionUser) -> Response {
    let content = html! {
        p { "No open invitation here is for " strong { (session_user.user.email) } ". It may have expired, or be for another address: ask whoever sent the link." }
        (session_user.render_footer(ctx, ctx.request.get_path_and_query()))
    };
    page::render_page(ctx, StatusCode::NOT_FOUND, "You have no such invitation", content)
}
