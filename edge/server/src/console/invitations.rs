//! The page where an admin creates and withdraws invitations.

use super::context::{ConsoleContext, ConsoleForm};
use super::form::{render_field, render_options};
use super::layout::Section;
use super::pagination::{PAGE_SIZE, Pagination};
use super::table::render_table;
use super::text::{render_copyable, render_undefined_role};
use crate::Response;
use crate::accounts::onboarding;
use crate::context::RequestContext;
use crate::error::HttpError;
use crate::html::page;
use crate::http::extract::{Query, invalid_request};
use doorward_policy::email::Email;
use doorward_store::email_index::IndexInvitation;
use doorward_store::invitations::{
    CreateInvitation, Invitation, ListInvitations, WithdrawInvitation,
};
use maud::html;
use schemars::JsonSchema;
use serde::Deserialize;

/// The form that creates or withdraws an invitation. Withdrawal ignores `role`.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct InvitationForm {
    email: String,
    role: String,
}

/// Shows one page of the organization's open invitations, and the form that creates one.
pub async fn list_invitations(
    ctx: &RequestContext,
    (console, Query(pagination)): (ConsoleContext, Query<Pagination>),
) -> Result<Response, HttpError> {
    render_invitations_page(ctx, &console, &pagination, &InvitationForm::default(), None).await
}

async fn render_invitations_page(
    ctx: &RequestContext,
    console: &ConsoleContext,
    pagination: &Pagination,
    form: &InvitationForm,
    error: Option<HttpError>,
) -> Result<Response, HttpError> {
    let command = ListInvitations { cursor: pagination.cursor.clone(), page_size: PAGE_SIZE };
    let invitations = console.execute(&ctx.store, command).await??;
    // The least privileged role comes first, so that it is the default selection.
    let mut roles: Vec<&str> =
        ctx.policy().list_grantable_roles(&console.details.membership.role).collect();
    roles.reverse();
    let selected_role =
        roles.iter().copied().min_by_key(|role| *role != form.role).unwrap_or_default();
    let render_row = |invitation: &Invitation| {
        let withdraw_fields = html! {
            input type="hidden" name="email" value=(invitation.email);
            button aria-label={ "Withdraw the invitation to " (invitation.email) } { "Withdraw" }
        };
        [
            html! { strong { (invitation.email) } small { "From " (invitation.inviter_email) } },
            html! {
                (invitation.role) (render_undefined_role(ctx.policy(), &invitation.role))
                @if ctx.policy().get_role(&invitation.role).is_none() { small { "Invite this address again." } }
            },
            page::render_date(invitation.expires_at),
            html! { @if roles.contains(&invitation.role.as_str()) { (console.render_form(ctx, "/invitations/withdraw", "inline", withdraw_fields)) } },
        ]
    };
    let content = html! {
        (console.render_form(ctx, "/invitations", "toolbar", html! {
            (render_field("email", "Email address", html! { input #email type="email" name="email" value=(form.email) autocomplete="off" required; }))
            (render_field("role", "Role", html! { select #role name="role" { (render_options(roles.iter().map(|role| (*role, *role)), selected_role)) } }))
            button .primary { "Invite" }
        }))
        h2 { "The link to send" }
        (render_copyable(&ctx.settings.build_url(&onboarding::build_join_path(&console.details.organization.id))))
        p .aside { "No mail is sent. The link works only for someone whose sign-in provider has verified an address below." }
        h2 { "Open invitations" }
        (render_table(["Address", "Role", "Expires", ""], invitations.items.iter().map(render_row), "There are none."))
        (pagination.render_links(&console.build_path("/invitations"), &[], invitations.next_cursor.as_deref()))
    };
    Ok(console.render_page(ctx, Section::Members, "Invitations", error, content))
}

/// Invites an email address with a role that the member may grant.
pub async fn create_invitation(
    ctx: &RequestContext,
    ConsoleForm(console, form): ConsoleForm<InvitationForm>,
) -> Result<Response, HttpError> {
    let render_with_error = async |error| {
        render_invitations_page(ctx, &console, &Pagination::default(), &form, Some(error)).await
    };
    let email = match Email::parse(&form.email) {
        Ok(email) => email,
        Err(error) => return render_with_error(invalid_request(format!("That {error}"))).await,
    };
    console.check_admin(ctx.policy())?;
    // The index entry is written first, so that a concurrent suspension of the address finds the
    // invitation.
    let organization = console.details.organization.id.clone();
    ctx.store.execute(IndexInvitation { email: email.clone(), organization }).await?;
    let notice = format!("{email} is invited. Send them the link below.");
    match console.execute(&ctx.store, CreateInvitation { email, role: form.role.clone() }).await? {
        Ok(()) => Ok(console.redirect_with_notice(ctx, "/invitations", &notice)),
        Err(error) => render_with_error(error.into()).await,
    }
}

/// Withdraws the open invitation to an email address.
pub async fn withdraw_invitation(
    ctx: &RequestContext,
    ConsoleForm(console, form): ConsoleForm<InvitationForm>,
) -> Result<Response, HttpError> {
    let email =
        Email::parse(&form.email).map_err(|error| invalid_request(format!("email {error}")))?;
    let notice = format!("The invitation to {email} is withdrawn.");
    console.execute(&ctx.store, WithdrawInvitation(email)).await??;
    Ok(console.redirect_with_notice(ctx, "/invitations", &notice))
}
