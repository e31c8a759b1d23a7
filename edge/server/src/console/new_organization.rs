//! The form that creates an organization.

use super::form::parse_name;
use crate::auth::csrf::CsrfForm;
use crate::auth::session::SessionUser;
use crate::context::RequestContext;
use crate::error::HttpError;
use crate::html::page;
use crate::html::return_to::ReturnTo;
use crate::http::extract::Query;
use crate::{Response, paths};
use doorward_policy::id::OrganizationId;
use doorward_policy::label::Label;
use doorward_store::compute_digest;
use doorward_store::organization::CreateOrganization;
use doorward_store::users::ReserveOrganization;
use http::StatusCode;
use maud::html;
use schemars::JsonSchema;
use serde::Deserialize;

/// The form that creates an organization.
#[derive(Deserialize, JsonSchema)]
pub struct OrganizationForm {
    #[serde(default)]
    name: String,
    /// With `name`, an idempotency key, so that a resubmitted form creates no second organization.
    #[serde(default)]
    form_id: String,
    #[serde(flatten)]
    return_to: ReturnTo,
}

/// Shows the creation form, or 403 if `sign_in.founders` does not match the user.
pub async fn show_organization_form(
    ctx: &RequestContext,
    (session_user, Query(return_to)): (SessionUser, Query<ReturnTo>),
) -> Result<Response, HttpError> {
    Ok(if session_user.can_create_organization(ctx) {
        render_organization_form(ctx, &session_user, &return_to, "", None)
    } else {
        render_creation_forbidden(ctx, &session_user, &return_to)
    })
}

/// Creates an organization that the user owns, and redirects to `return_to`.
pub async fn create_organization(
    ctx: &RequestContext,
    CsrfForm(session_user, form): CsrfForm<OrganizationForm>,
) -> Result<Response, HttpError> {
    if !session_user.can_create_organization(ctx) {
        return Ok(render_creation_forbidden(ctx, &session_user, &form.return_to));
    }
    let render_with_error = |message: &str| {
        ctx.log.record_rejection("page", &message);
        Ok(render_organization_form(ctx, &session_user, &form.return_to, &form.name, Some(message)))
    };
    let name = match parse_name(&form.name) {
        Ok(name) => name,
        Err(error) => return render_with_error(error.message()),
    };
    let reservation = ReserveOrganization {
        user: session_user.user.id.clone(),
        form_id: compute_digest(&format!("{} {name}", form.form_id)),
        new_id: OrganizationId::new(ctx.random.generate_id(OrganizationId::PREFIX)?),
    };
    let id = match ctx.store.execute(reservation).await? {
        Ok(id) => id,
        Err(error) => return render_with_error(&error.to_string()),
    };
    let membership = ctx.random.generate_membership_id()?;
    let owner = session_user.to_account();
    ctx.store.execute(CreateOrganization { id, name, owner, membership }).await?;
    Ok(form.return_to.redirect(ctx))
}

fn render_organization_form(
    ctx: &RequestContext,
    session_user: &SessionUser,
    return_to: &ReturnTo,
    name: &str,
    error: Option<&str>,
) -> Response {
    let content = html! {
        @if let Some(error) = error { (page::render_error(error, None)) }
        p { "Every credential belongs to an organization. You will be its owner, and it starts with one project." }
        (session_user.render_csrf_form(ctx, paths::NEW_ORGANIZATION, "", html! {
            (return_to)
            input type="hidden" name="form_id" value=(ctx.now.as_millis());
            label for="name" { "Organization name" }
            input #name name="name" value=(name) maxlength=(Label::MAX_CHARS) autocomplete="organization" required autofocus;
            button .primary { "Create organization" }
            (return_to.render_next_step())
        }))
        (session_user.render_footer(ctx, return_to.path()))
    };
    page::render_page(ctx, page::get_form_status(error), "Create an organization", content)
}

fn render_creation_forbidden(
    ctx: &RequestContext,
    session_user: &SessionUser,
    return_to: &ReturnTo,
) -> Response {
    let content = html! {
        p { "Ask an admin of one to invite " strong { (session_user.user.email) } ", or ask the operator to list that address in " code { "sign_in.founders" } "." }
        p .aside { "If you were a member before, sign in the way that you did then. Each provider gives you a separate account." }
        (session_user.render_footer(ctx, return_to.path()))
    };
    page::render_page(ctx, StatusCode::FORBIDDEN, "You cannot create an organization", content)
}
