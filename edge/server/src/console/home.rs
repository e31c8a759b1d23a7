//! The public front page, and the list of a user's organizations.

use super::text::render_undefined_role;
use crate::accounts::onboarding;
use crate::auth::session::SessionUser;
use crate::context::RequestContext;
use crate::error::HttpError;
use crate::html::page;
use crate::html::return_to::ReturnTo;
use crate::{Response, paths};
use http::StatusCode;
use maud::html;

/// Shows the front page, which needs no session.
pub async fn show_front_page(ctx: &RequestContext, (): ()) -> Result<Response, HttpError> {
    let content = html! {
        p { "An agent can use " (ctx.policy().name) " only with a credential that a person approved." }
        .actions {
            a .button href=(paths::CONSOLE) { "Open the console" }
            a .button .primary href=(paths::VERIFICATION) { "Enter an agent's code" }
        }
        p .aside {
            "For agents: " a href=(paths::AUTH_MD) { (paths::AUTH_MD) } " says how to get one, and "
            a href=(paths::OPENAPI) { (paths::OPENAPI) } " describes the API."
        }
    };
    Ok(page::render_page(ctx, StatusCode::OK, "Access for agents", content))
}

/// Lists the user's organizations and invitations. A user with neither is redirected to the form
/// that creates an organization.
pub async fn list_organizations(
    ctx: &RequestContext,
    session_user: SessionUser,
) -> Result<Response, HttpError> {
    let memberships = session_user.load_memberships(ctx).await?;
    let mut invitations = onboarding::list_invitations(&ctx.store, &session_user.addresses).await?;
    invitations.retain(|received| {
        memberships.iter().all(|details| details.organization.id != received.organization.id)
    });
    if memberships.is_empty() && invitations.is_empty() {
        return Ok(ReturnTo::redirect_via(ctx, paths::NEW_ORGANIZATION, paths::CONSOLE));
    }
    let content = html! {
        @if !memberships.is_empty() {
            ul .rows {
                @for details in &memberships {
                    li {
                        a href={ (paths::CONSOLE) "/" (details.organization.id) } { strong { bdi { (details.organization.name) } } }
                        " " span .tag { (details.membership.role) }
                        (render_undefined_role(ctx.policy(), &details.membership.role))
                        small { "ID " code { (details.organization.id) } }
                    }
                }
            }
        }
        @if !invitations.is_empty() {
            h2 { "Invitations" }
            ul .rows {
                @for received in &invitations {
                    li {
                        a href=(onboarding::build_join_path(&received.organization.id)) { strong { bdi { (received.organization.name) } } }
                        " " span .tag { (received.invitation.role) }
                        small { "From " (received.invitation.inviter_email) }
                    }
                }
            }
        }
        .actions {
            @if session_user.can_create_organization(ctx) { a .button href=(paths::NEW_ORGANIZATION) { "New organization" } }
            a .button .primary href=(paths::VERIFICATION) { "Enter an agent's code" }
        }
        p .aside { a href=(paths::ACCOUNT) { "Your account and browser sessions" } }
        (session_user.render_footer(ctx, "/"))
    };
    Ok(page::render_page(ctx, StatusCode::OK, "Your organizations", content))
}
