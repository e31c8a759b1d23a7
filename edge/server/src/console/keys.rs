//! The API Keys page, which lists and revokes active credentials of every kind.

use super::context::{ConsoleContext, ConsoleForm};
use super::credential_table::{get_display_name, render_credential_table};
use super::form::{EmptyForm, render_field, render_options};
use super::layout::Section;
use super::pagination::{PAGE_SIZE, Pagination};
use crate::Response;
use crate::context::RequestContext;
use crate::error::HttpError;
use crate::http::extract::Query;
use doorward_policy::id::{CredentialId, ProjectId};
use doorward_store::credential_index::{
    CredentialIndex, ListCredentials, ListedCredential, RevokeCredentialAsMember,
};
use maud::html;
use schemars::JsonSchema;
use serde::Deserialize;

/// The query parameters of the credential list.
#[derive(Deserialize, JsonSchema)]
pub struct CredentialFilter {
    /// Lists only the credentials that are restricted to this project.
    project: Option<String>,
    #[serde(flatten)]
    pagination: Pagination,
}

/// Shows one page of active credentials: all of them to an admin, and otherwise those that the
/// member approved.
pub async fn list_credentials(
    ctx: &RequestContext,
    (console, Query(filter)): (ConsoleContext, Query<CredentialFilter>),
) -> Result<Response, HttpError> {
    let index = filter
        .project
        .as_ref()
        .map_or(CredentialIndex::Organization, |id| CredentialIndex::Project(ProjectId::new(id)));
    let cursor = filter.pagination.cursor.clone();
    let command = ListCredentials { index, cursor, page_size: PAGE_SIZE };
    let credentials = console.execute(&ctx.store, command).await??;
    let project = filter.project.as_deref().unwrap_or_default();
    let projects = console.list_project_options();
    let render_revoke_button = |credential: &ListedCredential| {
        let button = html! { button .danger aria-label={ "Revoke " (get_display_name(credential)) } { "Revoke" } };
        let subpath = format!("/keys/{}/revoke", credential.stored.id);
        console.render_form(ctx, &subpath, "inline", button)
    };
    let content = html! {
        @if console.is_admin(ctx.policy()) {
            form .toolbar action=(console.build_path("/keys")) {
                (render_field("project", "Restricted to project", html! {
                    select #project name="project" { (render_options([("", "Any or none")].into_iter().chain(projects), project)) }
                }))
                button { "Show" }
                a .button .primary .align-end href=(console.build_path("/keys/new")) { "New API key" }
            }
        } @else {
            p .aside { "These are the credentials that you approved. An admin sees everyone's, and can create keys." }
        }
        (render_credential_table(ctx.policy(), &console, &credentials.items, render_revoke_button))
        (filter.pagination.render_links(&console.build_path("/keys"), &[("project", project)], credentials.next_cursor.as_deref()))
    };
    Ok(console.render_page(ctx, Section::Keys, "API Keys", None, content))
}

/// Revokes the path's `{credential}`, if the member may manage it.
pub async fn revoke_credential(
    ctx: &RequestContext,
    ConsoleForm(console, EmptyForm {}): ConsoleForm<EmptyForm>,
) -> Result<Response, HttpError> {
    let id = CredentialId::new(ctx.get_path_parameter("credential"));
    console.execute(&ctx.store, RevokeCredentialAsMember(id)).await??;
    Ok(console.redirect_with_notice(ctx, "/keys", "The credential is revoked."))
}
