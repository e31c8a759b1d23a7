//! An organization's settings page.

use super::context::{ConsoleContext, ConsoleForm};
use super::form::{parse_name, render_field};
use super::layout::Section;
use super::text::render_copyable;
use crate::Response;
use crate::context::RequestContext;
use crate::error::HttpError;
use doorward_policy::label::Label;
use doorward_store::organization::RenameOrganization;
use maud::html;
use schemars::JsonSchema;
use serde::Deserialize;

/// The form that renames an organization.
#[derive(Deserialize, JsonSchema)]
pub struct SettingsForm {
    #[serde(default)]
    name: String,
}

/// Shows the organization's id and, to an admin, the form that renames it.
pub async fn show_settings(
    ctx: &RequestContext,
    console: ConsoleContext,
) -> Result<Response, HttpError> {
    Ok(render_settings_page(ctx, &console, console.details.organization.name.as_str(), None))
}

/// Renames the organization. The caller must be an admin.
pub async fn rename_organization(
    ctx: &RequestContext,
    ConsoleForm(console, SettingsForm { name }): ConsoleForm<SettingsForm>,
) -> Result<Response, HttpError> {
    let result = match parse_name(&name) {
        Ok(name) => {
            console.execute(&ctx.store, RenameOrganization(name)).await?.map_err(HttpError::from)
        }
        Err(error) => Err(error),
    };
    Ok(match result {
        Ok(()) => console.redirect_with_notice(ctx, "/settings", "The name is saved."),
        Err(error) => render_settings_page(ctx, &console, &name, Some(error)),
    })
}

fn render_settings_page(
    ctx: &RequestContext,
    console: &ConsoleContext,
    name: &str,
    error: Option<HttpError>,
) -> Response {
    let content = html! {
        @if console.is_admin(ctx.policy()) {
            (console.render_form(ctx, "/settings", "toolbar", html! {
                (render_field("name", "Organization name", html! { input #name name="name" value=(name) maxlength=(Label::MAX_CHARS) required; }))
                button { "Rename" }
            }))
        }
        h2 { "Organization ID" }
        (render_copyable(console.details.organization.id.as_str()))
        p .aside { "The operator uses it in doorward.toml, and upstreams get it as " code { "Doorward-Organization" } "." }
        h2 { "Your membership" }
        p { a href=(console.build_path(&format!("/members/{}/remove", console.session_user.user.id))) { "Leave this organization" } }
    };
    console.render_page(ctx, Section::Settings, "Settings", error, content)
}
