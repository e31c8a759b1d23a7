//! The account page, which lists a user's verified email addresses and browser sessions.

use crate::auth::csrf::CsrfForm;
use crate::auth::session::{SessionUser, get_provider_name};
use crate::context::RequestContext;
use crate::error::HttpError;
use crate::html::page;
use crate::http::response;
use crate::{Response, paths};
use doorward_store::sessions::{
    DeleteSessions, ListSessions, SESSION_LIFETIME, Session, SessionFilter,
};
use http::StatusCode;
use maud::html;
use schemars::JsonSchema;
use serde::Deserialize;

/// The form that ends one browser session, or all except the current one.
#[derive(Deserialize, JsonSchema)]
pub struct EndSessionsForm {
    /// The digest of the session to end. If it is absent, every other session ends.
    session: Option<String>,
}

/// Shows the signed-in user's profile and sessions.
pub async fn show_account(
    ctx: &RequestContext,
    session_user: SessionUser,
) -> Result<Response, HttpError> {
    let sessions = ctx.store.execute(ListSessions(session_user.user.id.clone())).await?;
    let render_end_button = |session: &Session| {
        session_user.render_csrf_form(
            ctx,
            paths::ACCOUNT,
            "inline",
            html! {
                input type="hidden" name="session" value=(session.digest);
                button .link { "End this session" }
            },
        )
    };
    let content = html! {
        dl {
            dt { "Name" } dd { bdi { (session_user.user.name) } }
            dt { "Provider" } dd { (get_provider_name(ctx, &session_user.user.provider).unwrap_or_default()) }
            dt { "Verified" } dd { @for email in &session_user.addresses { div { (email) } } }
            dt { "ID" } dd { code { (session_user.user.id) } }
        }
        h2 { "Browser sessions" }
        ul .rows {
            @for session in &sessions {
                @let is_current = session.digest == session_user.session_digest;
                li {
                    "Signed in " (page::render_time(session.started_at)) " "
                    @if is_current { span .tag { "This browser" } }
                    small { "Ends " (page::render_date(session.started_at + SESSION_LIFETIME)) }
                    small { (session.user_agent) }
                    @if !is_current { (render_end_button(session)) }
                }
            }
        }
        @if sessions.len() > 1 { (session_user.render_csrf_form(ctx, paths::ACCOUNT, "", html! { button { "End all other sessions" } })) }
        p .aside {
            "Ending a session leaves the credentials that you approved. Revoke those under API Keys in "
            a href=(paths::CONSOLE) { "each organization" } "."
        }
        (session_user.render_footer(ctx, "/"))
    };
    Ok(page::render_page(ctx, StatusCode::OK, "Your account", content))
}

/// Ends the sessions that the form selects, and redirects to the account page.
pub async fn end_sessions(
    ctx: &RequestContext,
    CsrfForm(session_user, form): CsrfForm<EndSessionsForm>,
) -> Result<Response, HttpError> {
    let selection = form
        .session
        .map_or(SessionFilter::AllExcept(session_user.session_digest), SessionFilter::Only);
    ctx.store.execute(DeleteSessions(session_user.user.id, selection)).await?;
    Ok(response::create_redirect(&ctx.settings.build_url(paths::ACCOUNT)))
}
