//! Renders the pages before and after the consent page of a pending authorization.

use super::VerificationParams;
use crate::auth::session::SessionUser;
use crate::context::RequestContext;
use crate::html::page;
use crate::{Response, paths};
use doorward_policy::pending_authorization::{DecisionError, PendingRequest};
use http::StatusCode;
use maud::html;

/// The error for a user code that matches no pending authorization.
pub const NO_MATCH_MESSAGE: &str = "No request matches that code. Check each letter: a code lasts ten minutes. \
                            If the agent gave you a link, the code works only on the page of its newest link.";
/// The error for a decision on an authorization that has expired, or whose user code was replaced.
pub const NOT_PENDING_MESSAGE: &str = "No request matches that code any more, so your answer was not recorded: a code lasts ten minutes, and only the newest one works. \
                                  If this request was approved earlier, the agent may have access, which you can revoke under API Keys in the console.";

/// Renders the form that asks for the user code, with `error` above it.
pub fn render_code_form(
    ctx: &RequestContext,
    session_user: &SessionUser,
    params: &VerificationParams,
    error: Option<&str>,
) -> Response {
    if error.is_some() {
        ctx.log.record_rejection("page", &"the user code is malformed, or matches no request");
    }
    let content = html! {
        @if let Some(error) = error {
            (page::render_error(error, None))
        } @else if params.user_code.is_some() {
            p { "Check that this is the code that your agent shows. You will see what it asks for before you decide." }
        } @else {
            p { "Enter the code that your agent shows. You will see what it asks for before you decide." }
        }
        form method="post" action=(paths::VERIFICATION) {
            @if let Some(token) = &params.claim_attempt_token { input type="hidden" name="claim_attempt_token" value=(token); }
            label for="user_code" { "Code" }
            input #user_code .code name="user_code" value=[&params.user_code] placeholder="XXXX-XXXX" required autofocus
                autocomplete="off" autocapitalize="characters" spellcheck="false";
            button .primary { "Continue" }
        }
        (session_user.render_footer(ctx, &params.build_return_path()))
    };
    page::render_page(ctx, page::get_form_status(error), "Connect an agent", content)
}

/// Renders the page for an authorization that expired before a decision.
pub fn render_expired_page(
    ctx: &RequestContext,
    session_user: &SessionUser,
    params: &VerificationParams,
) -> Response {
    ctx.log.record_rejection("page", &DecisionError::Expired);
    let content = html! { p { "Ask the agent to start again." } (session_user.render_footer(ctx, &params.build_return_path())) };
    page::render_page(ctx, StatusCode::GONE, "This request has expired", content)
}

/// Renders the page for a `login_hint` that is none of the user's verified addresses.
pub fn render_wrong_user_page(
    ctx: &RequestContext,
    session_user: &SessionUser,
    params: &VerificationParams,
) -> Response {
    ctx.log.record_rejection("page", &DecisionError::WrongUser);
    let content = html! {
        p { "The agent named another email address. Sign out, then sign in with that one." }
        (session_user.render_footer(ctx, &params.build_return_path()))
    };
    page::render_page(ctx, StatusCode::FORBIDDEN, "This request is for someone else", content)
}

/// Renders the confirmation of a recorded approval or denial.
pub fn render_decision_page(
    ctx: &RequestContext,
    request: &PendingRequest,
    is_approved: bool,
) -> Response {
    let (title, next_step) = if is_approved {
        ("Approved", " will pick up its credential in a few seconds.")
    } else {
        ("Denied", " gets no access.")
    };
    let content = html! {
        (page::render_decision_icon(is_approved))
        p {
            @if let Some(name) = &request.client_name { strong { bdi { (name) } } } @else { "The agent" }
            (next_step) " You can close this page."
        }
    };
    page::render_page(ctx, StatusCode::OK, title, content)
}
