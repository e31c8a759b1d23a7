//! The responsive table of the console's lists.

use maud::{Html, html};

/// Renders a table, or `empty_text` if `rows` is empty. On a narrow screen each row becomes a card
/// whose cells show their headings. An empty heading marks a column of buttons.
pub fn render_table<const N: usize>(
    headings: [&str; N],
    rows: impl IntoIterator<Item = [Html; N]>,
    empty_text: &str,
) -> Html {
    let mut rows = rows.into_iter().peekable();
    html! {
        @if rows.peek().is_none() {
            p .empty { (empty_text) }
        } @else {
            table {
                thead { tr {
                    @for heading in headings {
                        th scope="col" { @if heading.is_empty() { span .visually-hidden { "Actions" } } (heading) }
                    }
                } }
                tbody {
                    @for row in rows {
                        tr { @for (cell, heading) in row.into_iter().zip(headings) { td data-heading=(heading) { .cell { (cell) } } } }
                    }
                }
            }
        }
    }
}
