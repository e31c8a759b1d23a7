//! The form that creates an API key.

use super::context::{ConsoleContext, ConsoleForm};
use super::created_key;
use super::form::{parse_name, render_field, render_options};
use super::layout::Section;
use crate::context::RequestContext;
use crate::error::HttpError;
use crate::http::extract::invalid_request;
use crate::token::AccessToken;
use crate::{InternalError, Response};
use doorward_policy::Policy;
use doorward_policy::consent::ALL_PROJECTS;
use doorward_policy::credential::CredentialKind;
use doorward_policy::id::ProjectId;
use doorward_policy::label::Label;
use doorward_store::compute_digest;
use doorward_store::credential_index::CreateApiKey;
use maud::html;
use schemars::JsonSchema;
use serde::Deserialize;

/// The fields of the key form. They are strings, so that invalid input can be shown again.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ApiKeyForm {
    /// An idempotency key, so that a resubmitted form creates no second key.
    form_id: String,
    name: String,
    project: String,
    #[serde(rename = "scopes[]")]
    scopes: Vec<String>,
    days: String,
}

/// Shows the form with the configured default scopes and lifetime. The caller must be an admin.
pub async fn show_key_form(
    ctx: &RequestContext,
    console: ConsoleContext,
) -> Result<Response, HttpError> {
    console.check_admin(ctx.policy())?;
    let policy = ctx.policy();
    let defaults = ApiKeyForm {
        project: ProjectId::DEFAULT.into(),
        scopes: policy.scopes.list_names(&policy.agents.default_scopes),
        days: policy.limits.credential_days.to_string(),
        ..ApiKeyForm::default()
    };
    Ok(render_key_form(ctx, &console, &defaults, None)?)
}

/// Creates a key and shows its token, or shows the form again with the error.
pub async fn create_key(
    ctx: &RequestContext,
    ConsoleForm(console, form): ConsoleForm<ApiKeyForm>,
) -> Result<Response, HttpError> {
    console.check_admin(ctx.policy())?;
    let token = AccessToken::generate(
        &ctx.settings.keys,
        &ctx.random,
        CredentialKind::ApiKey,
        &console.details.organization.id,
    )?;
    let command = match form.to_command(ctx.policy(), &console, &token) {
        Ok(command) => command,
        Err(error) => return Ok(render_key_form(ctx, &console, &form, Some(error))?),
    };
    let (name, scopes) = (command.name.clone(), command.request.scopes.clone());
    Ok(match console.execute(&ctx.store, command).await? {
        Ok(expires_at) => {
            created_key::render_created_key(ctx, &console, &token, &name, &scopes, expires_at)
        }
        Err(error) => render_key_form(ctx, &console, &form, Some(error.into()))?,
    })
}

impl ApiKeyForm {
    fn to_command(
        &self,
        policy: &Policy,
        console: &ConsoleContext,
        token: &AccessToken,
    ) -> Result<CreateApiKey, HttpError> {
        let name = parse_name(&self.name)?;
        // Text that is not a number gets the same error as a lifetime of 0.
        let lifetime_days = self.days.trim().parse().unwrap_or(0);
        let request =
            policy.validate_api_key(&self.scopes, lifetime_days).map_err(invalid_request)?;
        Ok(CreateApiKey {
            form_id: compute_digest(&self.form_id),
            id: token.credential_id().clone(),
            organization: console.details.organization.id.clone(),
            name,
            request,
            project: (self.project != ALL_PROJECTS).then(|| ProjectId::new(&self.project)),
            lifetime_days,
        })
    }
}

fn render_key_form(
    ctx: &RequestContext,
    console: &ConsoleContext,
    form: &ApiKeyForm,
    error: Option<HttpError>,
) -> Result<Response, InternalError> {
    let policy = ctx.policy();
    let projects =
        console.list_project_options().chain([(ALL_PROJECTS, "Every project, now and in future")]);
    let fields = html! {
        input type="hidden" name="form_id" value=(ctx.random.generate_id("")?);
        (render_field("name", "Key name", html! { input #name name="name" value=(form.name) maxlength=(Label::MAX_CHARS) placeholder="What will use it" required; }))
        (render_field("project", "Project", html! { select #project name="project" { (render_options(projects, &form.project)) } }))
        fieldset {
            legend { "Scopes" }
            @for scope in policy.list_api_key_scopes(&console.details.membership.role) {
                label .choice {
                    input type="checkbox" name="scopes[]" value=(scope.name) checked[form.scopes.contains(&scope.name)];
                    span { (scope.description) " " code .scope { (scope.name) } }
                }
            }
        }
        (render_field("days", "Expires after, in days", html! { input #days type="number" name="days" value=(form.days) min="1" max=(policy.limits.credential_days) required; }))
        p .aside { "The key acts in your name. It narrows if your role does, and ends if you leave." }
        .toolbar {
            button .primary { "Create key" }
            a .button href=(console.build_path("/keys")) { "Cancel" }
        }
    };
    let content = console.render_form(ctx, "/keys/new", "narrow", fields);
    Ok(console.render_page(ctx, Section::Keys, "New API key", error, content))
}
