//! The page that follows a key's creation. It is the only response that ever contains the key's
//! token.

use super::context::ConsoleContext;
use super::layout::Section;
use super::text::render_copyable;
use crate::context::RequestContext;
use crate::html::page;
use crate::token::AccessToken;
use crate::{Response, paths};
use doorward_policy::Timestamp;
use doorward_policy::door::{Door, Protocol};
use doorward_policy::label::Label;
use doorward_snippets::{ClientSnippets, DEFAULT_DOOR_PATH, KEY_VARIABLE, URL_VARIABLE};
use maud::{Html, html};

/// Renders `token`, and client configuration for each MCP door that serves the organization. Doors
/// that `scopes` can use come first.
pub fn render_created_key(
    ctx: &RequestContext,
    console: &ConsoleContext,
    token: &AccessToken,
    name: &Label,
    scopes: &[String],
    expires_at: Timestamp,
) -> Response {
    let issuer = &ctx.settings.issuer;
    let doors = ctx.policy().doors().iter().filter(|door| {
        matches!(door.protocol, Protocol::Mcp(_))
            && !door.is_anonymous()
            && door.serves_organization(&console.details.organization.id)
    });
    let has_scope_for = |door: &Door| {
        door.list_required_scopes()
            .iter()
            .any(|required| scopes.iter().any(|granted| granted == required))
    };
    let mut doors: Vec<&Door> = doors.collect();
    doors.sort_by_key(|door| (!has_scope_for(door), door.path != DEFAULT_DOOR_PATH));
    let content = html! {
        p .notice role="status" {
            strong { bdi { (name) } } " works until " (page::render_date(expires_at)) ". Copy it now: this is the only time that it is shown."
        }
        h2 { "Secret" }
        #secret { (render_copyable(token.expose_secret())) }
        h2 { "For " code { ".env" } }
        (render_copyable(&format!("{URL_VARIABLE}={issuer}\n{KEY_VARIABLE}={}", token.expose_secret())))
        p .aside { "Keep it out of git, out of chats and out of clients' files. Export it in the shell that starts your client: everything below names the variable, and none of it holds the secret." }
        h2 { "Try it" }
        (render_copyable(&format!("curl \"${URL_VARIABLE}{}\" -H \"Authorization: Bearer ${KEY_VARIABLE}\"", paths::ME)))
        @for (index, door) in doors.into_iter().enumerate() {
            @if let Some(snippets) = ClientSnippets::new(issuer, &door.path) {
                details open[index == 0] {
                    summary { "Connect an MCP client to " code { (door.path) } }
                    @if !has_scope_for(door) { p .warning { "The key has no scope that a tool here needs." } }
                    (render_client_snippets(&snippets))
                }
            }
        }
        .toolbar { a .button .primary href=(console.build_path("/keys")) { "Done" } }
    };
    console.render_page(ctx, Section::Keys, "Your new key", None, content)
}

fn render_client_snippets(snippets: &ClientSnippets) -> Html {
    html! {
        h3 { "Claude Code" }
        (render_copyable(&snippets.render_claude_code_command()))
        h3 { "Claude Code, in " code { ".mcp.json" } }
        (render_copyable(&snippets.render_mcp_json()))
        h3 { "Cursor, in " code { ".cursor/mcp.json" } }
        (render_copyable(&snippets.render_cursor_json()))
        h3 { "Codex, in " code { "~/.codex/config.toml" } }
        (render_copyable(&snippets.render_codex_toml()))
    }
}
