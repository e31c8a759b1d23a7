//! The table of credentials, on the API Keys page and in the preview of a member's removal.

use super::context::ConsoleContext;
use super::table::render_table;
use super::text::format_credential_kind;
use crate::html::page;
use doorward_policy::Policy;
use doorward_store::credential_index::ListedCredential;
use maud::{Html, html};

/// Returns the name of `credential`, or a placeholder if it has none.
pub fn get_display_name(credential: &ListedCredential) -> &str {
    credential.stored.name.as_ref().map_or("Unnamed", |name| name.as_str())
}

/// Renders a table of `credentials`. `render_action` supplies the last cell of each row.
pub fn render_credential_table(
    policy: &Policy,
    console: &ConsoleContext,
    credentials: &[ListedCredential],
    render_action: impl Fn(&ListedCredential) -> Html,
) -> Html {
    let render_row = |credential: &ListedCredential| {
        let (stored, grant) = (&credential.stored, &credential.stored.credential.grant);
        let project = console
            .details
            .projects
            .iter()
            .find(|project| Some(&project.id) == grant.project.as_ref());
        [
            html! {
                strong { bdi { (get_display_name(credential)) } }
                small { (format_credential_kind(grant.kind)) " · " bdi { (project.map_or("every project", |project| project.name.as_str())) } }
                small { code .id title=(stored.id) { (format!("{:.17}…", stored.id.as_str())) } }
            },
            html! { (credential.approver.email) small { (page::render_date(stored.created_at)) } },
            html! {
                @for scope in &credential.effective_scopes { code .scope { (scope) } " " }
                (render_lost_scopes(policy, credential))
            },
            html! {
                @if let Some(used_at) = stored.last_used_at { (page::render_time(used_at)) } @else { "Never" }
                small { "Expires " (page::render_date(stored.credential.expires_at)) }
            },
            render_action(credential),
        ]
    };
    render_table(
        ["Credential", "Approver", "Scopes", "Last use", ""],
        credentials.iter().map(render_row),
        "There are no active credentials.",
    )
}

/// Renders the granted scopes that are not effective, grouped by the reason.
fn render_lost_scopes(policy: &Policy, credential: &ListedCredential) -> Html {
    let granted = &credential.stored.credential.grant.scopes;
    let names = policy.find_undefined_names(&credential.approver_role, granted);
    let (undefined_role, undefined) =
        names.map(|names| (names.role, names.scopes)).unwrap_or_default();
    let is_above_role = |scope: &&String| {
        !credential.effective_scopes.contains(scope) && !undefined.contains(scope)
    };
    let above_role: Vec<_> = granted.iter().filter(is_above_role).collect();
    html! {
        @if !above_role.is_empty() {
            small .warning {
                @if let Some(role) = undefined_role {
                    "Granted, but the configuration no longer defines the approver's role " code { (role) } ":"
                } @else { "Granted, but above the approver's role:" }
            }
            @for scope in above_role { s { code .scope { (scope) } } " " }
        }
        @if !undefined.is_empty() {
            small .warning { "Granted, but no longer defined in the configuration:" }
            @for scope in &undefined { s { code .scope { (scope) } } " " }
        }
    }
}
