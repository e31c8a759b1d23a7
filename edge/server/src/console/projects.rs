//! The pages that list, create, rename and delete an organization's projects.

use super::context::{ConsoleContext, ConsoleForm};
use super::form::{parse_name, render_field};
use super::layout::Section;
use super::table::render_table;
use super::usage_chart;
use crate::context::RequestContext;
use crate::error::HttpError;
use crate::host::store::StoreClient;
use crate::html::page;
use crate::http::extract::invalid_request;
use crate::{InternalError, Response};
use doorward_policy::Policy;
use doorward_policy::id::{OrganizationId, ProjectId};
use doorward_policy::label::Label;
use doorward_policy::project::check_project_deletion;
use doorward_store::budgets::GetUsage;
use doorward_store::organization::Project;
use doorward_store::projects::{CreateProject, DeleteProject, RenameProject};
use doorward_store::workspace::DeleteWorkspaceRows;
use maud::{Html, html};
use schemars::JsonSchema;
use serde::Deserialize;

/// The form that creates, renames or deletes a project.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ProjectForm {
    name: String,
    /// On creation, the project's id, or empty to derive it from `name`. On deletion, the id as
    /// confirmation.
    id: String,
}

impl ProjectForm {
    fn to_project(&self) -> Result<Project, HttpError> {
        let name = parse_name(&self.name)?;
        let id = match self.id.trim() {
            "" => ProjectId::from_name(name.as_str()),
            id => ProjectId::parse(id),
        };
        let message = format!(
            "Give the project an ID of up to {} letters from a to z, digits and dashes",
            ProjectId::MAX_LENGTH
        );
        Ok(Project { name, id: id.ok_or_else(|| invalid_request(message))? })
    }
}

fn build_project_path(id: &ProjectId, subpath: &str) -> String {
    format!("/projects/{id}{subpath}")
}

/// Renders links to the project's workspace and keys, where the member can open them.
fn render_project_links(policy: &Policy, console: &ConsoleContext, project: &Project) -> Html {
    let has_workspace = policy.find_workspace_door(&console.details.organization.id).is_some();
    let keys_link =
        page::build_link(&console.build_path("/keys"), [("project", project.id.as_str())]);
    html! {
        @if has_workspace { a href=(console.build_path(&build_project_path(&project.id, "/workspace"))) { "Workspace" } }
        @if console.is_admin(policy) { a href=(keys_link) { "Keys" } }
    }
}

/// Lists the projects, and shows an admin the form that creates one.
pub async fn list_projects(
    ctx: &RequestContext,
    console: ConsoleContext,
) -> Result<Response, HttpError> {
    Ok(render_projects_page(ctx, &console, &ProjectForm::default(), None))
}

fn render_projects_page(
    ctx: &RequestContext,
    console: &ConsoleContext,
    form: &ProjectForm,
    error: Option<HttpError>,
) -> Response {
    let render_row = |project: &Project| {
        let project_path = console.build_path(&build_project_path(&project.id, ""));
        [
            html! { a href=(project_path) { strong { bdi { (project.name) } } } },
            html! { code { (project.id) } },
            html! { .toolbar { a href=(project_path) { "Budget use" } (render_project_links(ctx.policy(), console, project)) } },
        ]
    };
    let content = html! {
        p .aside { "Each project has budgets of its own, and a credential can be restricted to one." }
        (render_table(["Project", "ID", ""], console.details.projects.iter().map(render_row), ""))
        @if console.is_admin(ctx.policy()) {
            h2 { "New project" }
            (console.render_form(ctx, "", "toolbar", html! {
                (render_field("name", "Project name", html! { input #name name="name" value=(form.name) maxlength=(Label::MAX_CHARS) required; }))
                (render_field("id", "ID, which cannot change", html! { input #id name="id" value=(form.id) placeholder="made from the name" autocapitalize="none" spellcheck="false"; }))
                button .primary { "Create project" }
            }))
        }
    };
    console.render_page(ctx, Section::Projects, "Projects", error, content)
}

/// Creates a project. The caller must be an admin.
pub async fn create_project(
    ctx: &RequestContext,
    ConsoleForm(console, form): ConsoleForm<ProjectForm>,
) -> Result<Response, HttpError> {
    let result = match form.to_project() {
        Ok(project) => {
            console.execute(&ctx.store, CreateProject(project)).await?.map_err(HttpError::from)
        }
        Err(error) => Err(error),
    };
    Ok(match result {
        Ok(()) => console.redirect_with_notice(ctx, "", "The project is created."),
        Err(error) => render_projects_page(ctx, &console, &form, Some(error)),
    })
}

/// Shows the usage charts and settings of the path's `{project}`.
pub async fn show_project(
    ctx: &RequestContext,
    console: ConsoleContext,
) -> Result<Response, HttpError> {
    render_project_page(ctx, &console, console.find_project(ctx)?.name.as_str(), None).await
}

async fn render_project_page(
    ctx: &RequestContext,
    console: &ConsoleContext,
    name: &str,
    error: Option<HttpError>,
) -> Result<Response, HttpError> {
    let project = console.find_project(ctx)?;
    let usage = console.execute(&ctx.store, GetUsage(project.id.clone())).await??;
    let content = html! {
        .toolbar { span { "ID " code { (project.id) } } (render_project_links(ctx.policy(), console, project)) }
        @for (limit_kind, history) in &usage { (usage_chart::render_budget_charts(ctx.policy(), *limit_kind, history, ctx.now)) }
        @if console.is_admin(ctx.policy()) {
            h2 { "Settings" }
            (console.render_form(ctx, &build_project_path(&project.id, ""), "toolbar", html! {
                (render_field("name", "Project name", html! { input #name name="name" value=(name) maxlength=(Label::MAX_CHARS) required; }))
                button { "Rename" }
                @if check_project_deletion(&project.id).is_ok() {
                    a .button .danger href=(console.build_path(&build_project_path(&project.id, "/delete"))) { "Delete…" }
                }
            }))
        }
    };
    Ok(console.render_page(ctx, Section::Projects, project.name.as_str(), error, content))
}

/// Changes a project's name. Its id never changes.
pub async fn rename_project(
    ctx: &RequestContext,
    ConsoleForm(console, form): ConsoleForm<ProjectForm>,
) -> Result<Response, HttpError> {
    let id = &console.find_project(ctx)?.id;
    let name = match parse_name(&form.name) {
        Ok(name) => name,
        Err(error) => return render_project_page(ctx, &console, &form.name, Some(error)).await,
    };
    console.execute(&ctx.store, RenameProject(Project { id: id.clone(), name })).await??;
    Ok(console.redirect_with_notice(ctx, &build_project_path(id, ""), "The name is saved."))
}

/// Shows the form that confirms a project's deletion. The caller must be an admin.
pub async fn confirm_deletion(
    ctx: &RequestContext,
    console: ConsoleContext,
) -> Result<Response, HttpError> {
    console.check_admin(ctx.policy())?;
    render_deletion_page(ctx, &console, None)
}

fn render_deletion_page(
    ctx: &RequestContext,
    console: &ConsoleContext,
    error: Option<HttpError>,
) -> Result<Response, HttpError> {
    let project = console.find_project(ctx)?;
    let content = html! {
        p { "This ends every credential that is restricted to " strong { bdi { (project.name) } } " and erases its workspace, for good. No later project can have its ID." }
        .toolbar { (render_project_links(ctx.policy(), console, project)) }
        (console.render_form(ctx, &build_project_path(&project.id, "/delete"), "toolbar", html! {
            (render_field("id", &format!("Type {} to confirm", project.id), html! { input #id name="id" autocomplete="off" autocapitalize="none" required; }))
            button .danger { "Delete project" }
        }))
    };
    Ok(console.render_page(ctx, Section::Projects, "Delete this project?", error, content))
}

/// Deletes a project, which invalidates its credentials, and then deletes its workspace.
pub async fn delete_project(
    ctx: &RequestContext,
    ConsoleForm(console, form): ConsoleForm<ProjectForm>,
) -> Result<Response, HttpError> {
    let Some(id) =
        ProjectId::parse(&form.id).filter(|id| id.as_str() == ctx.get_path_parameter("project"))
    else {
        let error = invalid_request("That is not the project's ID");
        return render_deletion_page(ctx, &console, Some(error));
    };
    console.execute(&ctx.store, DeleteProject(id.clone())).await??;
    delete_workspace(&ctx.store, &console.details.organization.id, &id).await?;
    Ok(console.redirect_with_notice(ctx, "", &format!("The project {id} is deleted.")))
}

/// Deletes the rows of a project's workspace, one batch in each transaction.
async fn delete_workspace(
    store: &StoreClient,
    organization: &OrganizationId,
    project: &ProjectId,
) -> Result<(), InternalError> {
    loop {
        let command =
            DeleteWorkspaceRows { organization: organization.clone(), project: project.clone() };
        let has_more_rows = store.execute(command).await?;
        if !has_more_rows {
            return Ok(());
        }
    }
}
