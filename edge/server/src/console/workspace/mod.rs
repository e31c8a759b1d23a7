//! The workspace's console pages. Merging or closing a change request is possible only here, with a
//! browser session.

mod assets;
mod changes;
mod diff;
mod invisible;
mod review;

use super::context::ConsoleContext;
use super::layout::Section;
use crate::Response;
use crate::context::RequestContext;
use crate::error::{ErrorCode, HttpError};
use crate::html::page;
use crate::http::error_response::ErrorFormat::Page;
use crate::http::router::Route;
use crate::workspace::WorkspaceClient;
use doorward_policy::Timestamp;
use doorward_policy::door::Door;
use doorward_policy::workspace::WorkspaceAction;
use doorward_store::member_command::DomainError;
use doorward_store::organization::Project;
use maud::{Html, html};
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

macro_rules! workspace_path {
    ($subpath:literal) => {
        concat!("/console/{organization}/projects/{project}/workspace", $subpath)
    };
}

/// Returns the routes of the workspace's pages.
pub fn list_routes() -> Vec<Route> {
    vec![
        Route::get(workspace_path!(""), Page, assets::browse_assets),
        Route::get(workspace_path!("/assets/{asset}"), Page, assets::show_asset),
        Route::get(workspace_path!("/changes"), Page, changes::list_open_changes),
        Route::get(workspace_path!("/releases"), Page, changes::list_releases),
        Route::get(workspace_path!("/history"), Page, changes::list_all_changes),
        Route::get(workspace_path!("/changes/{change}"), Page, review::show_review),
        Route::post(workspace_path!("/changes/{change}"), Page, review::decide_change),
    ]
}

/// The context of a member whose role may browse the workspace of the path's `{project}`.
struct WorkspaceView<'a> {
    ctx: &'a RequestContext,
    console: &'a ConsoleContext,
    door: &'a Door,
    project: &'a Project,
    workspace: WorkspaceClient<'a>,
}

impl<'a> WorkspaceView<'a> {
    fn new(ctx: &'a RequestContext, console: &'a ConsoleContext) -> Result<Self, HttpError> {
        let (organization, project) =
            (&console.details.organization.id, console.find_project(ctx)?);
        let door = ctx.policy().find_workspace_door(organization).ok_or(DomainError::NotFound)?;
        let view = Self {
            ctx,
            console,
            door,
            project,
            workspace: WorkspaceClient { store: &ctx.store, organization, project: &project.id },
        };
        view.check_action(WorkspaceAction::Browse).map(|()| view)
    }

    /// Returns a 403 error unless the member's role allows `action`.
    fn check_action(&self, action: WorkspaceAction) -> Result<(), HttpError> {
        let role = &self.console.details.membership.role;
        let result = self.ctx.policy().check_workspace_action(role, action);
        result.map_err(|error| HttpError::new(ErrorCode::Forbidden, error))
    }

    fn render_asset_link(&self, asset_id: &str, label: Html) -> Html {
        html! { a href=(self.workspace.build_console_path(&format!("/assets/{asset_id}"))) { (label) } }
    }

    fn render_change_link(&self, change: u32, title: &str) -> Html {
        html! { a href=(self.workspace.build_console_path(&format!("/changes/{change}"))) { "#" (change) " " bdi { (title) } } }
    }

    /// Renders `content` below the workspace's tabs. `tab` is the subpath of the current tab.
    fn render_page(
        &self,
        tab: &str,
        title: &str,
        error: Option<HttpError>,
        content: Html,
    ) -> Response {
        let tabs = [
            ("", "Assets"),
            ("/changes", "To review"),
            ("/releases", "Releases"),
            ("/history", "All changes"),
        ];
        let content = html! {
            nav .subtabs aria-label="Workspace" {
                a .project href=(self.console.build_path(&format!("/projects/{}", self.project.id))) { bdi { (self.project.name) } }
                @for (subpath, name) in tabs {
                    a href=(self.workspace.build_console_path(subpath)) aria-current=[(subpath == tab).then_some("page")] { (name) }
                }
            }
            (content)
        };
        self.console.render_page(self.ctx, Section::Projects, title, error, content)
    }
}

fn render_rfc3339_time(text: &str) -> Html {
    let seconds = OffsetDateTime::parse(text, &Rfc3339).map_or(0, OffsetDateTime::unix_timestamp);
    page::render_time(Timestamp::from_seconds(seconds.unsigned_abs()))
}
