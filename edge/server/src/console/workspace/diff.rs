//! Renders the difference between a draft and its base version, for a reviewer.

use super::WorkspaceView;
use super::invisible::render_invisible_characters;
use doorward_workspace::Content;
use doorward_workspace::asset::{AssetLink, AssetVersion};
use doorward_workspace::diff::{DiffBlock, DiffSide, diff_texts};
use doorward_workspace::draft::{Draft, DraftEffect};
use maud::{Html, html};
use serde_json::Value;

/// The number of unchanged lines that are shown before and after an edit.
const CONTEXT_LINES: usize = 3;

/// Renders each field that `draft` changes, and its links. `base` is `None` for a new asset.
pub(super) fn render_draft(
    view: &WorkspaceView,
    draft: &Draft,
    base: Option<&AssetVersion>,
) -> Html {
    let empty_content = Content::new();
    let old = base.and_then(|base| base.content.as_ref()).unwrap_or(&empty_content);
    let new = draft.content.as_ref().unwrap_or(if draft.live { old } else { &empty_content });
    let field_names = old.keys().chain(new.keys().filter(|name| !old.contains_key(*name)));
    let names = ["title"]
        .into_iter()
        .chain(field_names.map(String::as_str).filter(|name| *name != "title"));
    let get_field_text =
        |content: &Content, name| content.get(name).map(format_value).unwrap_or_default();
    let (old_links, new_links) =
        (format_links(base.map_or(&[], |base| &base.links)), format_links(&draft.links));
    let id = html! { code { (draft.asset_id) } };
    html! {
        section .draft {
            h2 {
                @match draft.classify_effect() {
                    DraftEffect::Create => span .tag .added { "New" },
                    DraftEffect::Update => span .tag { "Edited" },
                    DraftEffect::Retire => span .tag .removed { "Retired" },
                }
                " " bdi { (draft.title) }
            }
            small {
                @if base.is_some() { (view.render_asset_link(&draft.asset_id, id)) } @else { (id) }
                " · " (draft.asset_type)
                @if base.is_some() { " · from version " (draft.base_version) }
            }
            dl {
                @for name in names.filter(|name| old.get(*name) != new.get(*name)) {
                    (render_field_diff(name, &get_field_text(old, name), &get_field_text(new, name)))
                }
                @if old_links != new_links { (render_field_diff("links", &old_links, &new_links)) }
            }
        }
    }
}

/// Formats a field's value as text, with one line for each item of an array.
pub(super) fn format_value(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => join_lines(items.iter().map(format_value).collect()),
        other => other.to_string(),
    }
}

fn format_links(links: &[AssetLink]) -> String {
    let format_link = |AssetLink { predicate, to_id, note, .. }: &AssetLink| {
        format!("{predicate} → {to_id}{}{note}", if note.is_empty() { "" } else { ": " })
    };
    join_lines(links.iter().map(format_link).collect())
}

/// Joins `items` with line breaks. A line break within an item becomes `↵`, so that one item cannot
/// look like two.
fn join_lines(items: Vec<String>) -> String {
    items.iter().map(|item| item.replace('\n', "↵")).collect::<Vec<_>>().join("\n")
}

fn render_field_diff(name: &str, old: &str, new: &str) -> Html {
    // Without a terminator, an unchanged last line would appear as edited when a line is appended.
    let terminate_line =
        |text: &str| if text.is_empty() { String::new() } else { format!("{text}\n") };
    let blocks = diff_texts(&terminate_line(old), &terminate_line(new));
    html! {
        dt { (name) }
        dd .diff {
            @if blocks.is_empty() { .lines { small { "Empty" } } }
            @for block in &blocks {
                @match block.side {
                    DiffSide::Both => (render_unchanged_block(block)),
                    DiffSide::Old => del .lines { span .visually-hidden { "Removed: " } (render_edited_block(block)) },
                    DiffSide::New => ins .lines { span .visually-hidden { "Added: " } (render_edited_block(block)) },
                }
            }
        }
    }
}

fn render_edited_block(block: &DiffBlock) -> Html {
    html! { @for (marked, text) in &block.segments { @if *marked { mark { (render_invisible_characters(text)) } } @else { (render_invisible_characters(text)) } } }
}

fn render_unchanged_block(block: &DiffBlock) -> Html {
    let text: String = block.segments.iter().map(|(_, text)| text.as_str()).collect();
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    let render_lines = |range| html! { .lines { (render_invisible_characters(&lines.get(range).map(<[&str]>::concat).unwrap_or_default())) } };
    let collapsed = CONTEXT_LINES..lines.len().saturating_sub(CONTEXT_LINES);
    html! {
        @if collapsed.len() < 2 {
            (render_lines(0..lines.len()))
        } @else {
            (render_lines(0..collapsed.start))
            details { summary { (collapsed.len()) " unchanged lines" } (render_lines(collapsed.clone())) }
            (render_lines(collapsed.end..lines.len()))
        }
    }
}
