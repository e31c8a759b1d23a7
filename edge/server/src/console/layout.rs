//! The navigation and messages around the content of an organization's pages.

use super::context::ConsoleContext;
use crate::context::RequestContext;
use crate::error::HttpError;
use crate::html::page;
use crate::{Response, paths};
use doorward_policy::Policy;
use http::StatusCode;
use maud::{Html, html};

/// The navigation tab under which a page appears.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Section {
    Projects,
    Members,
    Keys,
    Audit,
    Settings,
}

impl ConsoleContext {
    /// Renders `content` in the console layout. `error` is the reason that a form is shown again:
    /// it is logged, and it sets the response status.
    pub fn render_page(
        &self,
        ctx: &RequestContext,
        section: Section,
        title: &str,
        error: Option<HttpError>,
        content: Html,
    ) -> Response {
        if let Some(error) = &error {
            ctx.log.record_error(error);
        }
        let content = html! {
            @if let Some(error) = &error { (page::render_error(error.message(), None)) }
            @if let Some(notice) = self.read_notice(ctx) { p .notice role="status" { (notice) } }
            @if ctx.policy().get_role(&self.details.membership.role).is_none() {
                p .notice {
                    "The configuration no longer defines your role, " strong { (self.details.membership.role) }
                    ", so you and your credentials have no permissions here. An admin can give you another role."
                }
            }
            (content)
            (self.session_user.render_footer(ctx, "/"))
        };
        let status = error.map_or(StatusCode::OK, |error| error.code().status());
        page::render_wide_page(
            ctx,
            status,
            title,
            self.render_navigation(ctx.policy(), section),
            content,
        )
    }

    fn render_navigation(&self, policy: &Policy, current: Section) -> Html {
        let render_tab = |section, subpath, name| {
            html! { a href=(self.build_path(subpath)) aria-current=[(section == current).then_some("page")] { (name) } }
        };
        html! {
            a .organization-switcher href=(paths::CONSOLE) title="Switch organization" {
                bdi { (self.details.organization.name) } span .tag { (self.details.membership.role) }
            }
            a .account-link href=(paths::ACCOUNT) { "Account" }
            nav aria-label="Organization" {
                .tabs role="group" aria-labelledby="team" {
                    span #team { "Team" }
                    (render_tab(Section::Projects, "", "Projects"))
                    (render_tab(Section::Members, "/members", "Members"))
                    @if self.is_admin(policy) { (render_tab(Section::Audit, "/audit", "Audit log")) }
                    (render_tab(Section::Settings, "/settings", "Settings"))
                }
                .tabs role="group" aria-labelledby="developer" {
                    span #developer { "Developer" }
                    (render_tab(Section::Keys, "/keys", "API Keys"))
                }
            }
        }
    }
}
