//! The pages that list members, change a member's role and remove a member.

use super::context::{ConsoleContext, ConsoleForm};
use super::credential_table::render_credential_table;
use super::form::{EmptyForm, render_field, render_options};
use super::layout::Section;
use super::pagination::{PAGE_SIZE, Pagination};
use super::table::render_table;
use super::text::render_undefined_role;
use crate::auth::csrf::CsrfForm;
use crate::auth::session::get_provider_name;
use crate::context::RequestContext;
use crate::error::HttpError;
use crate::html::page;
use crate::http::extract::Query;
use crate::http::response;
use crate::{Response, paths};
use doorward_policy::id::{OrganizationId, UserId};
use doorward_store::member_command::{AsMember, DomainError};
use doorward_store::members::{ChangeMember, ListMembers, PreviewRemoval};
use doorward_store::organization::Member;
use maud::{Html, html};
use schemars::JsonSchema;
use serde::Deserialize;

/// The query parameters of the member list.
#[derive(Deserialize, JsonSchema)]
pub struct MemberFilter {
    /// A case-insensitive prefix of the email address.
    #[serde(default)]
    address: String,
    #[serde(flatten)]
    pagination: Pagination,
}

/// The form that changes a member's role.
#[derive(Deserialize, JsonSchema)]
pub struct RoleForm {
    role: String,
}

/// Shows one page of members, ordered by email address.
pub async fn list_members(
    ctx: &RequestContext,
    (console, Query(filter)): (ConsoleContext, Query<MemberFilter>),
) -> Result<Response, HttpError> {
    let command = ListMembers {
        email_prefix: filter.address.trim().to_ascii_lowercase(),
        cursor: filter.pagination.cursor.clone(),
        page_size: PAGE_SIZE,
    };
    let members = console.execute(&ctx.store, command).await??;
    let content = html! {
        form .toolbar role="search" action=(console.build_path("/members")) {
            (render_field("address", "Address starts with", html! { input #address type="search" name="address" value=(filter.address) autocapitalize="none"; }))
            button { "Find" }
            @if console.is_admin(ctx.policy()) { a .button .primary .align-end href=(console.build_path("/invitations")) { "Invite people" } }
        }
        (render_table(
            ["Person", "Role", "Joined", ""],
            members.items.iter().map(|member| render_member_row(ctx, &console, member)),
            "No member's address starts with that.",
        ))
        (filter.pagination.render_links(&console.build_path("/members"), &[("address", &filter.address)], members.next_cursor.as_deref()))
    };
    Ok(console.render_page(ctx, Section::Members, "Members", None, content))
}

fn render_member_row(ctx: &RequestContext, console: &ConsoleContext, member: &Member) -> [Html; 4] {
    let (user, actor, subject) = (&member.user, &console.details.membership, &member.membership);
    let roles: Vec<&str> = ctx.policy().list_assignable_roles(actor, subject).collect();
    let (path, is_self) = (format!("/members/{}", user.id), actor.id == subject.id);
    let ungrantable_role = Some(subject.role.as_str()).filter(|role| !roles.contains(role));
    [
        html! {
            strong { (user.email) } @if is_self { " " span .tag { "You" } }
            small { bdi { (user.name) } " · " (get_provider_name(ctx, &user.provider).unwrap_or("a former provider")) }
        },
        html! {
            @if roles.is_empty() { (subject.role) } @else {
                (console.render_form(ctx, &format!("{path}/role"), "inline", html! {
                    select name="role" aria-label={ "Role of " (user.email) } {
                        (render_options(ungrantable_role.into_iter().chain(roles).map(|role| (role, role)), &subject.role))
                    }
                    button aria-label={ "Save the role of " (user.email) } { "Save" }
                }))
            }
            (render_undefined_role(ctx.policy(), &subject.role))
        },
        page::render_date(member.joined_at),
        html! {
            @if is_self {
                a href=(console.build_path(&format!("{path}/remove"))) { "Leave…" }
            } @else if ctx.policy().can_remove_member(actor, subject) {
                a href=(console.build_path(&format!("{path}/remove"))) aria-label={ "Remove " (user.email) } { "Remove…" }
            }
        },
    ]
}

/// Returns the id of the member that the path names. The parameter's name is part of the logged route.
fn get_user_id(ctx: &RequestContext) -> UserId {
    UserId::new(ctx.get_path_parameter("person"))
}

/// Changes the role of the member that the path names.
pub async fn change_role(
    ctx: &RequestContext,
    ConsoleForm(console, RoleForm { role }): ConsoleForm<RoleForm>,
) -> Result<Response, HttpError> {
    let command = ChangeMember { user: get_user_id(ctx), role: Some(role.clone()) };
    let email = console.execute(&ctx.store, command).await??;
    let notice = format!("The role of {email} is now {role}.");
    Ok(console.redirect_with_notice(ctx, "/members", &notice))
}

/// Shows the credentials that removing a member would revoke, and the form that confirms it.
pub async fn confirm_removal(
    ctx: &RequestContext,
    (console, Query(pagination)): (ConsoleContext, Query<Pagination>),
) -> Result<Response, HttpError> {
    let preview = PreviewRemoval {
        user: get_user_id(ctx),
        cursor: pagination.cursor.clone(),
        page_size: PAGE_SIZE,
    };
    let (member, affected_credentials) = console.execute(&ctx.store, preview).await??;
    let (title, button_label) = if member.user.id == console.session_user.user.id {
        ("Leave this organization?", "Leave")
    } else {
        ("Remove this member?", "Remove")
    };
    let path = format!("/members/{}/remove", member.user.id);
    let content = html! {
        p { "Every credential that " strong { (member.user.email) } " approved here ends at once, and stays ended even if they join again." }
        h2 { "Credentials that will end" }
        (render_credential_table(ctx.policy(), &console, &affected_credentials.items, |_| html! {}))
        (pagination.render_links(&console.build_path(&path), &[], affected_credentials.next_cursor.as_deref()))
        (console.render_form(ctx, &path, "toolbar", html! {
            a .button href=(console.build_path("/members")) { "Cancel" }
            button .danger { (button_label) }
        }))
    };
    Ok(console.render_page(ctx, Section::Members, title, None, content))
}

/// Removes the member that the path names, who may be the signed-in user.
pub async fn remove_member(
    ctx: &RequestContext,
    CsrfForm(session_user, EmptyForm {}): CsrfForm<EmptyForm>,
) -> Result<Response, HttpError> {
    let command = ChangeMember { user: get_user_id(ctx), role: None };
    if command.user != session_user.user.id {
        let console = ConsoleContext::load(ctx, session_user).await?;
        let email = console.execute(&ctx.store, command).await??;
        let notice = format!("{email} is removed, and their credentials have ended.");
        return Ok(console.redirect_with_notice(ctx, "/members", &notice));
    }
    // Leaving does not load the membership, so that a repeated request also waits for the leases to
    // expire.
    let organization = OrganizationId::new(ctx.get_path_parameter("organization"));
    match ctx.store.execute(AsMember { organization, user: session_user.user.id, command }).await? {
        Ok(_) | Err(DomainError::NotFound) => {
            Ok(response::create_redirect(&ctx.settings.build_url(paths::CONSOLE)))
        }
        Err(error) => Err(error.into()),
    }
}
