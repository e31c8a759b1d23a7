//! The pages that list, search and show merged assets.

use super::invisible::render_invisible_characters;
use super::{WorkspaceView, changes, diff, render_rfc3339_time};
use crate::Response;
use crate::console::context::ConsoleContext;
use crate::console::form::{render_field, render_options};
use crate::console::pagination::Pagination;
use crate::console::table::render_table;
use crate::console::text::{format_count, render_copyable};
use crate::context::RequestContext;
use crate::error::HttpError;
use crate::html::page;
use crate::http::extract::{Query, invalid_request};
use doorward_store::workspace::WorkspaceStoreError;
use doorward_workspace::WorkspaceErrorKind;
use doorward_workspace::asset::{
    Asset, AssetLink, AssetSummary, ListAssets, ListVersions, ReadAsset, VersionEntry,
};
use doorward_workspace::change::{ChangeFilter, ListChanges};
use doorward_workspace::limits::{MAX_QUERY_CHARS, MAX_SEARCH_HITS};
use doorward_workspace::search::{SearchAssets, find_matches};
use maud::{Html, html};
use schemars::JsonSchema;
use serde::Deserialize;

const MAX_OPEN_CHANGES_SHOWN: usize = 3;

/// The query parameters of the asset list.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct BrowseQuery {
    query: String,
    asset_type: String,
    cursor: String,
}

/// Shows the search results for `query`, or the asset list if `query` is blank.
pub async fn browse_assets(
    ctx: &RequestContext,
    (console, Query(params)): (ConsoleContext, Query<BrowseQuery>),
) -> Result<Response, HttpError> {
    let view = WorkspaceView::new(ctx, &console)?;
    let results = if params.query.trim().is_empty() {
        render_asset_list(&view, &params).await
    } else {
        render_search_results(&view, &params).await
    };
    let (results, error) = match results {
        Err(WorkspaceStoreError::Domain(error)) => (html! {}, Some(invalid_request(error.message))),
        results => (results?, None),
    };
    let types = ctx.settings.asset_types.list_names();
    let choices = [("", "Any")].into_iter().chain(types.iter().map(|name| (*name, *name)));
    let content = html! {
        form .toolbar .search-form role="search" action=(view.workspace.build_console_path("")) {
            (render_field("query", "Search the workspace", html! { input #query type="search" name="query" value=(params.query) maxlength=(MAX_QUERY_CHARS); }))
            @if types.len() > 1 {
                (render_field("asset_type", "Type", html! { select #asset_type name="asset_type" { (render_options(choices, &params.asset_type)) } }))
            }
            button .primary { "Search" }
        }
        (results)
    };
    Ok(view.render_page("", "Workspace", error, content))
}

async fn render_search_results(
    view: &WorkspaceView<'_>,
    params: &BrowseQuery,
) -> Result<Html, WorkspaceStoreError> {
    let search = SearchAssets {
        query: params.query.clone(),
        asset_type: Some(params.asset_type.clone()),
        limit: Some(MAX_SEARCH_HITS / 2),
    };
    let hits = view.workspace.execute(search).await?;
    Ok(html! {
        p .aside role="status" {
            "Found " (format_count(hits.total as u64, "asset")) "."
            @if hits.total > hits.results.len() { " These match best." }
        }
        @for hit in &hits.results {
            .hit {
                (view.render_asset_link(&hit.asset_id, html! { strong dir="auto" { (render_highlighted(&hit.title, &params.query)) } }))
                p dir="auto" { (render_highlighted(&hit.snippet, &params.query)) }
                small { code { (hit.asset_id) } " · " (hit.asset_type) }
            }
        }
    })
}

/// Renders `text` with the words that match `query` in `mark` elements.
fn render_highlighted(text: &str, query: &str) -> Html {
    let spans = find_matches(text, query);
    let ends = [0].into_iter().chain(spans.iter().map(|span| span.end));
    let get_substring = |range| text.get(range).unwrap_or_default();
    html! {
        @for (end, span) in ends.zip(&spans) { (get_substring(end..span.start)) mark { (get_substring(span.clone())) } }
        (get_substring(spans.last().map_or(0, |span| span.end)..text.len()))
    }
}

async fn render_asset_list(
    view: &WorkspaceView<'_>,
    params: &BrowseQuery,
) -> Result<Html, WorkspaceStoreError> {
    let (asset_type, cursor) = (Some(params.asset_type.clone()), Some(params.cursor.clone()));
    let list = view.workspace.execute(ListAssets { asset_type, cursor, limit: None }).await?;
    let open_changes = view
        .workspace
        .execute(ListChanges { filter: ChangeFilter::Open, cursor: String::new() })
        .await?
        .changes;
    let render_row = |asset: &AssetSummary| {
        [
            html! { (view.render_asset_link(&asset.asset_id, html! { strong { bdi { (asset.title) } } })) small { code { (asset.asset_id) } } },
            html! { (asset.asset_type) },
            html! { (asset.version) },
            render_rfc3339_time(&asset.updated_at),
        ]
    };
    let pagination = Pagination { cursor: params.cursor.clone() };
    Ok(html! {
        @if !open_changes.is_empty() && params.cursor.is_empty() {
            h2 { "Waiting for review" }
            (changes::render_change_table(view, open_changes.get(..MAX_OPEN_CHANGES_SHOWN).unwrap_or(&open_changes), ""))
            @if open_changes.len() > MAX_OPEN_CHANGES_SHOWN { p { a href=(view.workspace.build_console_path("/changes")) { "See all that are waiting" } } }
        }
        @if list.total == 0 {
            (render_first_steps(view))
        } @else {
            h2 { (format_count(list.total.into(), "asset")) " in release " (list.release) }
            (render_table(["Asset", "Type", "Version", "Updated"], list.assets.iter().map(render_row), "No asset has this type."))
            (pagination.render_links(&view.workspace.build_console_path(""), &[("asset_type", &params.asset_type)], list.next.as_deref()))
        }
    })
}

fn render_first_steps(view: &WorkspaceView) -> Html {
    html! {
        h2 { "Nothing is merged yet" }
        p { "Agents propose pages, and you review them here. Add this address to an MCP client, which will ask you to approve it:" }
        (render_copyable(&view.ctx.settings.build_url(&view.door.path)))
        p { "Then ask the agent to write down something that your team should know, as a page in the workspace." }
    }
}

/// The query parameters of an asset's page.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct AssetQuery {
    /// The cursor of the version history.
    older: String,
    version: String,
    /// The cursor of the incoming links.
    cursor: Option<String>,
}

/// Shows one version of the path's `{asset}` and its history. A retired asset shows only the
/// history.
pub async fn show_asset(
    ctx: &RequestContext,
    (console, Query(params)): (ConsoleContext, Query<AssetQuery>),
) -> Result<Response, HttpError> {
    let (view, id) = (WorkspaceView::new(ctx, &console)?, ctx.get_path_parameter("asset"));
    let (version, cursor) = (params.version.parse().ok(), params.cursor);
    let (events, older) =
        view.workspace.execute(ListVersions { asset_id: id.into(), cursor: params.older }).await?;
    let asset =
        match view.workspace.execute(ReadAsset { asset_id: id.into(), version, cursor }).await {
            Err(WorkspaceStoreError::Domain(error))
                if error.kind == WorkspaceErrorKind::NotFound && version.is_none() =>
            {
                None
            }
            result => Some(result?),
        };
    let path = view.workspace.build_console_path(&format!("/assets/{id}"));
    let render_row = |VersionEntry { summary, retired, change }: &VersionEntry| {
        let version = summary.version.to_string();
        [
            html! {
                @if *retired { (version) ", retired" } @else { a href=(page::build_link(&path, [("version", &*version)])) { "Version " (version) } }
                small { "Release " (summary.release) }
            },
            view.render_change_link(change.change, &change.title),
            html! { (change.proposer.email) },
            html! { @if let Some(decision) = &change.decision { (decision.by) } small { (render_rfc3339_time(&summary.updated_at)) } },
        ]
    };
    let content = html! {
        @match &asset {
            Some(asset) => (render_asset_body(&view, asset, &path)),
            None => p .notice { "This asset is retired. Agents no longer find it." },
        }
        h2 { "History" }
        (render_table(["Version", "Change", "Proposed", "Merged"], events.iter().map(render_row), ""))
        @if let Some(older) = older { p { a .button href=(page::build_link(&path, [("older", &*older)])) { "Older versions" } } }
    };
    let title = asset.as_ref().and_then(|asset| asset.content.get("title")?.as_str());
    Ok(view.render_page(
        "",
        title.or(events.first().map(|event| &*event.summary.title)).unwrap_or(id),
        None,
        content,
    ))
}

fn render_asset_body(view: &WorkspaceView, asset: &Asset, path: &str) -> Html {
    let fields = asset.content.iter().filter(|(name, _)| *name != "title");
    let (long_fields, short_fields): (Vec<_>, Vec<_>) = fields
        .map(|(name, value)| (name, diff::format_value(value)))
        .partition(|(name, text)| *name == "body" || text.len() > 100 || text.contains('\n'));
    let render_link_end = |id: &str| {
        if id == asset.asset_id {
            html! { "This" }
        } else {
            view.render_asset_link(id, html! { (id) })
        }
    };
    let render_row = |link: &AssetLink| {
        [
            render_link_end(&link.from_id),
            html! { code { (link.predicate) } },
            render_link_end(&link.to_id),
            html! { bdi { (link.note) } },
        ]
    };
    html! {
        @if asset.version != asset.latest_version {
            p .notice { "This is version " (asset.version) " of " (asset.latest_version) ". " a href=(path) { "See the latest" } "." }
        }
        p .aside { code { (asset.asset_id) } " · " (asset.asset_type) " · version " (asset.version) }
        @for (name, text) in &long_fields {
            @if *name != "body" { h2 { (name) } }
            .prose { (render_invisible_characters(text)) }
        }
        dl { @for (name, text) in &short_fields { dt { (name) } dd { bdi { (render_invisible_characters(text)) } } } }
        @if !asset.links.is_empty() || !asset.linked_from.is_empty() {
            h2 { "Links" }
            (render_table(["From", "Link", "To", "Note"], asset.links.iter().chain(&asset.linked_from).map(render_row), ""))
            @if let Some(next) = &asset.next { p { a .button href=(page::build_link(path, [("cursor", &**next)])) { "More links to this" } } }
        }
    }
}
