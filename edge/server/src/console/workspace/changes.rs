//! The lists of change requests.

use super::{WorkspaceView, render_rfc3339_time};
use crate::Response;
use crate::console::context::ConsoleContext;
use crate::console::pagination::Pagination;
use crate::console::table::render_table;
use crate::console::text::{format_count, format_credential_kind};
use crate::context::RequestContext;
use crate::error::HttpError;
use crate::http::extract::Query;
use doorward_workspace::change::{ChangeFilter, ChangeRequest, ListChanges};
use maud::{Html, html};

type ListInput = (ConsoleContext, Query<Pagination>);

/// Lists the change requests that await review.
pub async fn list_open_changes(
    ctx: &RequestContext,
    input: ListInput,
) -> Result<Response, HttpError> {
    render_change_list(ctx, input, ChangeFilter::Open).await
}

/// Lists the merged change requests, each of which made a release.
pub async fn list_releases(ctx: &RequestContext, input: ListInput) -> Result<Response, HttpError> {
    render_change_list(ctx, input, ChangeFilter::Merged).await
}

/// Lists the change requests in every state.
pub async fn list_all_changes(
    ctx: &RequestContext,
    input: ListInput,
) -> Result<Response, HttpError> {
    render_change_list(ctx, input, ChangeFilter::All).await
}

async fn render_change_list(
    ctx: &RequestContext,
    (console, Query(pagination)): ListInput,
    filter: ChangeFilter,
) -> Result<Response, HttpError> {
    let view = WorkspaceView::new(ctx, &console)?;
    let (tab, title, empty_text) = match filter {
        ChangeFilter::Open => ("/changes", "To review", "Nothing is waiting for review."),
        ChangeFilter::Merged => {
            ("/releases", "Releases", "Each merge makes a release. There is none yet.")
        }
        ChangeFilter::All => ("/history", "All changes", "No agent has proposed a change yet."),
    };
    let list =
        view.workspace.execute(ListChanges { filter, cursor: pagination.cursor.clone() }).await?;
    let content = html! {
        (render_change_table(&view, &list.changes, empty_text))
        (pagination.render_links(&view.workspace.build_console_path(tab), &[], list.next.as_deref()))
    };
    Ok(view.render_page(tab, title, None, content))
}

/// Renders a table of `changes`, or `empty_text` if there are none.
pub(super) fn render_change_table(
    view: &WorkspaceView,
    changes: &[ChangeRequest],
    empty_text: &str,
) -> Html {
    let render_row = |change: &ChangeRequest| {
        [
            html! { (view.render_change_link(change.change, &change.title)) small { (format_count(change.asset_count as u64, "asset")) } },
            render_state_tag(change),
            html! { (change.proposer.email) small { (format_credential_kind(change.proposer.credential_kind)) } },
            render_rfc3339_time(
                change.decision.as_ref().map_or(&change.revised_at, |decision| &decision.at),
            ),
        ]
    };
    render_table(
        ["Change", "State", "Proposed", "Updated"],
        changes.iter().map(render_row),
        empty_text,
    )
}

/// Renders whether `change` is open or closed, or else the release that its merge made.
pub(super) fn render_state_tag(change: &ChangeRequest) -> Html {
    html! {
        @match change.decision.as_ref().map(|decision| decision.release) {
            None => span .tag .caution { "Open" },
            Some(None) => span .tag { "Closed" },
            Some(Some(release)) => span .tag .added { "Release " (release) },
        }
    }
}
