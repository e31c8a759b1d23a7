//! Renders the sign-in page.

use super::local;
use crate::auth::{cookies, session};
use crate::context::RequestContext;
use crate::error::HttpError;
use crate::html::page;
use crate::html::return_to::ReturnTo;
use crate::http::extract::Query;
use crate::{Response, paths};
use http::StatusCode;
use maud::{Html, html};

/// Handles `GET`. The status is 403 if the deployment has no sign-in method.
pub async fn show_sign_in_page(
    ctx: &RequestContext,
    Query(return_to): Query<ReturnTo>,
) -> Result<Response, HttpError> {
    if has_sign_in_method(ctx) {
        let response = render_sign_in_page(ctx, &return_to, StatusCode::OK, None, "");
        return Ok(cookies::add_set_cookies(response, session::create_browser_cookie(ctx)?));
    }
    ctx.log.record_rejection("page", &"no sign-in provider is set up");
    Ok(render_sign_in_page(ctx, &return_to, StatusCode::FORBIDDEN, None, ""))
}

/// Renders a form for each sign-in method, below `error`. `email_input` refills the local form.
pub fn render_sign_in_page(
    ctx: &RequestContext,
    return_to: &ReturnTo,
    status: StatusCode,
    error: Option<&str>,
    email_input: &str,
) -> Response {
    let providers = &ctx.settings.providers;
    let content = html! {
        @if let Some(error) = error { (page::render_error(error, None)) }
        @for provider in providers {
            form method="post" action=(provider.build_path(paths::PROVIDER_SIGN_IN)) {
                (return_to)
                button .primary[providers.len() == 1] { "Continue with " (provider.name) }
            }
        }
        @if ctx.allows_local_sign_in() { (local::render_form(ctx, return_to, email_input)) }
        @if has_sign_in_method(ctx) { (return_to.render_next_step()) } @else { (render_no_provider_notice()) }
        // Local sign-in ignores `[sign_in]`, so the notice is omitted if it is the only method.
        @if ctx.policy().sign_in.is_closed() && !(providers.is_empty() && ctx.allows_local_sign_in()) {
            p .aside {
                "Providers let in only members and invited people, because " code { "[sign_in]" }
                " in doorward.toml names nobody. To create the first organization, the operator puts an address in "
                code { "founders" } " and deploys again."
            }
        }
    };
    page::render_page(ctx, status, "Sign in", content)
}

fn has_sign_in_method(ctx: &RequestContext) -> bool {
    !ctx.settings.providers.is_empty() || ctx.allows_local_sign_in()
}

fn render_no_provider_notice() -> Html {
    html! {
        p { "This deployment has no way to sign in." }
        p .aside {
            "For the operator: set " code { "DOORWARD_GITHUB_CLIENT_ID" } " and "
            code { "DOORWARD_GITHUB_CLIENT_SECRET" } ", or the same for Google or OpenID Connect. "
            "docs/sign-in.md has the steps. Local sign-in works only on your own computer, under "
            code { "./dev serve" } "."
        }
    }
}
