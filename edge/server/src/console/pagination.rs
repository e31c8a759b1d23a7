//! Cursor pagination of the console's lists.

use crate::html::page;
use maud::{Html, html};
use schemars::JsonSchema;
use serde::Deserialize;

/// The number of rows on one page of a list.
pub const PAGE_SIZE: u32 = 25;

/// The query parameter that selects a page of a list.
#[derive(Default, Deserialize, JsonSchema)]
pub struct Pagination {
    /// The cursor that the previous page returned. It is empty for the first page.
    #[serde(default)]
    pub cursor: String,
}

impl Pagination {
    /// Renders links to the first page and to the page at `next`. Both keep the parameters in
    /// `filter`.
    pub fn render_links(&self, path: &str, filter: &[(&str, &str)], next: Option<&str>) -> Html {
        let build_page_link =
            |cursor| page::build_link(path, filter.iter().copied().chain([("cursor", cursor)]));
        html! {
            @if next.is_some() || !self.cursor.is_empty() {
                nav .toolbar aria-label="Pages" {
                    @if !self.cursor.is_empty() { a .button href=(build_page_link("")) { "First page" } }
                    @if let Some(next) = next { a .button href=(build_page_link(next)) rel="next" { "Next page" } }
                }
            }
        }
    }
}
