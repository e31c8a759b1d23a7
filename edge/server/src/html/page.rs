//! The layout, security headers and elements that all HTML pages share. Pages contain no script,
//! and `maud` escapes every value.

use crate::context::RequestContext;
use crate::error::{ErrorCode, HttpError};
use crate::http::response;
use crate::{Response, paths};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use doorward_policy::Timestamp;
use doorward_store::Rfc3339Timestamp;
use http::StatusCode;
use http::header::{CONTENT_SECURITY_POLICY, REFERRER_POLICY, X_FRAME_OPTIONS};
use maud::{DOCTYPE, Html, html};
use sha2::{Digest, Sha256};
use std::sync::LazyLock;
use url::form_urlencoded;

const STYLESHEET: &str =
    concat!(include_str!("style.css"), include_str!("console.css"), include_str!("workspace.css"));

/// The `Content-Security-Policy` of every page. It omits `form-action`, because Chromium applies
/// that directive to every redirect after a form submission, and an approval redirects to the
/// client, which may redirect again.
static CSP_HEADER_VALUE: LazyLock<String> = LazyLock::new(|| {
    let style_hash = STANDARD.encode(Sha256::digest(STYLESHEET));
    format!(
        "default-src 'none'; style-src 'sha256-{style_hash}'; img-src data:; base-uri 'none'; frame-ancestors 'none'"
    )
});

/// Renders a narrow page. If `status` is not a success, `title` is logged as the reason, unless a
/// reason is already set.
pub fn render_page(
    ctx: &RequestContext,
    status: StatusCode,
    title: &str,
    content: Html,
) -> Response {
    if !status.is_success() {
        ctx.log.record_rejection("page", &title);
    }
    render_layout(ctx.policy().name.as_str(), status, title, None, content)
}

/// Renders a full-width page with `navigation` in its header.
pub fn render_wide_page(
    ctx: &RequestContext,
    status: StatusCode,
    title: &str,
    navigation: Html,
    content: Html,
) -> Response {
    render_layout(ctx.policy().name.as_str(), status, title, Some(navigation), content)
}

/// Returns `path` with a query string of the `fields` whose values are not empty.
pub fn build_link<'a>(path: &str, fields: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let fields = fields.into_iter().filter(|(_, value)| !value.is_empty());
    match form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish() {
        query if query.is_empty() => path.into(),
        query => format!("{path}?{query}"),
    }
}

/// Renders `timestamp` to the minute. It is in UTC, because a page without script cannot know the
/// user's time zone.
pub fn render_time(timestamp: Timestamp) -> Html {
    let text = Rfc3339Timestamp(timestamp).to_string();
    html! { time datetime=(text) { (format!("{text:.16} UTC").replacen('T', " ", 1)) } }
}

/// Renders the UTC date of `timestamp`, with the full time as a tooltip.
pub fn render_date(timestamp: Timestamp) -> Html {
    let text = Rfc3339Timestamp(timestamp).to_string();
    html! { time datetime=(text) title=(text) { (format!("{text:.10}")) } }
}

/// Renders an error as a page. A server error also shows `request_id`, by which the operator finds
/// the log entry.
pub fn render_error_page(ctx: &RequestContext, error: HttpError) -> Response {
    ctx.log.record_error(&error);
    let (code, message) = (error.code(), error.message());
    let title = match code {
        ErrorCode::RateLimited => "Too many tries",
        ErrorCode::NotFound => "There is no such page",
        _ if code.status().is_server_error() => "Something went wrong on our side",
        _ => "That did not work",
    };
    let response = render_layout(
        ctx.policy().name.as_str(),
        code.status(),
        title,
        None,
        html! {
            (render_error(message, Some(code)))
            p { a href=(paths::CONSOLE) { "Go to your organizations" } }
            @if code.status().is_server_error() {
                p .aside { "The operator can find the cause under this ID: " code { (ctx.log.get_request_id()) } }
            }
        },
    );
    error.append_headers(response)
}

/// Returns the status of a form's page: 400 if it is shown again with `error`, and otherwise 200.
pub fn get_form_status(error: Option<&str>) -> StatusCode {
    if error.is_some() { StatusCode::BAD_REQUEST } else { StatusCode::OK }
}

/// Renders `message` as an alert that ends with a period, followed by `code` if there is one.
pub fn render_error(message: &str, code: Option<ErrorCode>) -> Html {
    html! {
        p .error role="alert" {
            (message.trim_end_matches('.')) "."
            @if let Some(code) = code { small { code { (code.name()) } } }
        }
    }
}

/// Renders a large check mark if `approved`, and otherwise a cross.
pub fn render_decision_icon(approved: bool) -> Html {
    html! {
        svg .decision-icon .approved[approved] viewBox="0 0 24 24" aria-hidden="true" {
            path d=(if approved { "M6.5 12.5l4 4 7-8.5" } else { "M8 8l8 8M16 8l-8 8" }) {}
        }
    }
}

fn render_layout(
    site_name: &str,
    status: StatusCode,
    title: &str,
    navigation: Option<Html>,
    content: Html,
) -> Response {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · " (site_name) }
                link rel="icon" href="data:,";
                style { (Html::from_already_escaped_const(STYLESHEET)) }
            }
            body .wide[navigation.is_some()] {
                header {
                    a .brand href="/" {
                        svg viewBox="0 0 24 24" aria-hidden="true" { path d="M5 21V10a7 7 0 0 1 14 0v11M2.5 21h19M14.5 13v2" {} }
                        (site_name)
                    }
                    @if let Some(navigation) = navigation { (navigation) }
                }
                main { h1 { (title) } (content) }
            }
        }
    };
    let response = response::create_with_body(
        status,
        "text/html; charset=utf-8",
        page.into_string().into_bytes(),
    );
    // `no-referrer` would also make browsers send `Origin: null` with this site's own forms.
    let headers = [
        (CONTENT_SECURITY_POLICY, CSP_HEADER_VALUE.as_str()),
        (X_FRAME_OPTIONS, "DENY"),
        (REFERRER_POLICY, "same-origin"),
    ];
    headers
        .into_iter()
        .fold(response, |response, (name, value)| response::with_header(response, name, value))
}
