//! Makes invisible characters in workspace content visible.

use maud::{Html, html};

/// Renders `text` with each invisible character replaced by its code point, because a model reads
/// those characters and a reviewer cannot see them.
pub(super) fn render_invisible_characters(text: &str) -> Html {
    html! {
        @for piece in text.split_inclusive(is_invisible) {
            (piece.trim_end_matches(is_invisible))
            @if let Some(invisible) = piece.chars().next_back().filter(|c| is_invisible(*c)) {
                span .tag .caution { (format!("U+{:04X}", u32::from(invisible))) }
            }
        }
    }
}

/// Returns whether `c` has no glyph. Joiners, direction marks and the two emoji variation selectors
/// are excluded, because ordinary text needs them.
fn is_invisible(c: char) -> bool {
    (c.is_control() && !matches!(c, '\t' | '\n' | '\r'))
        || matches!(c, '\u{200B}' | '\u{202A}'..='\u{202E}' | '\u{2060}'..='\u{206F}' | '\u{3164}' | '\u{FE00}'..='\u{FE0D}' | '\u{FEFF}' | '\u{E0000}'..='\u{E0FFF}')
}
