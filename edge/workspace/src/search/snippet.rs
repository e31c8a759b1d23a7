//! Finds matches in a text, and selects the passage to show with a search result.

use super::tokenizer;
use std::ops::Range;

const SNIPPET_CHARS: usize = 240;
const LEAD_CHARS: usize = 50;
/// Matches that are further apart than this, in bytes, do not count toward the same passage.
const MAX_MATCH_DISTANCE: usize = 180;

/// Returns the byte ranges of `text` that match `query`, sorted and without overlap.
pub fn find_matches(text: &str, query: &str) -> Vec<Range<usize>> {
    let mut spans: Vec<Range<usize>> = Vec::new();
    for (_, span) in find_occurrences(text, &tokenizer::extract_query_terms(query)) {
        match spans.last_mut().filter(|last| span.start <= last.end) {
            Some(last) => last.end = last.end.max(span.end),
            None => spans.push(span),
        }
    }
    spans
}

/// Returns the byte range of each occurrence of a term, with that term's index in `terms`.
fn find_occurrences(text: &str, terms: &[String]) -> Vec<(usize, Range<usize>)> {
    let match_token = |token: tokenizer::Token| {
        let first = token.text.chars().next()?;
        let stem = terms
            .iter()
            .any(|term| term.starts_with(first))
            .then(|| tokenizer::stem_word(&token.text))?;
        Some((terms.iter().position(|term| *term == stem)?, token.span))
    };
    tokenizer::tokenize_text(text).into_iter().filter_map(match_token).collect()
}

/// Returns the first passage whose distinct terms have the greatest total of `term_weights`. If no
/// term occurs, it returns the start of the longest text.
pub(super) fn select_snippet(texts: &[&str], terms: &[String], term_weights: &[f32]) -> String {
    let mut best =
        (0.0, texts.iter().copied().max_by_key(|text| text.len()).unwrap_or_default(), 0);
    for text in texts {
        let occurrences = find_occurrences(text, terms);
        for (index, (_, first)) in occurrences.iter().enumerate() {
            let nearby = occurrences
                .iter()
                .skip(index)
                .take_while(|(_, span)| span.start < first.start + MAX_MATCH_DISTANCE);
            let term_mask = nearby.fold(0_u64, |term_mask, (term, _)| term_mask | 1 << term);
            let score: f32 = term_weights
                .iter()
                .enumerate()
                .filter(|(term, _)| term_mask >> term & 1 == 1)
                .map(|(_, weight)| weight)
                .sum();
            if score > best.0 {
                best = (score, text, first.start);
            }
        }
    }
    extract_passage(best.1, best.2)
}

fn extract_passage(text: &str, offset: usize) -> String {
    let (before, after) = text.split_at_checked(offset).unwrap_or(("", text));
    let cut_before =
        before.char_indices().nth_back(LEAD_CHARS).and_then(|(offset, _)| before.get(offset..));
    let cut_after = after
        .char_indices()
        .nth(SNIPPET_CHARS - LEAD_CHARS)
        .and_then(|(offset, _)| after.get(..offset));
    let lead = cut_before.map_or(before.into(), |cut| {
        format!("…{}", cut.split_once(char::is_whitespace).map_or(cut, |(_, trimmed)| trimmed))
    });
    let rest = cut_after.map_or(after.into(), |cut| {
        format!("{}…", cut.rsplit_once(char::is_whitespace).map_or(cut, |(trimmed, _)| trimmed))
    });
    (lead + &rest).split_whitespace().collect::<Vec<_>>().join(" ")
}
