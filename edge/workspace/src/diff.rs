//! Computes the difference between two texts, by line and then by word.

use crate::search::tokenizer::is_unspaced_script;
use similar::algorithms::{Capture, Replace, myers};

/// The limit on the lines or words between the first and last difference. Myers' algorithm is
/// quadratic in the worst case, so a longer range is shown as replaced in full.
const MAX_COMPARED_TOKENS: usize = 2000;
/// The limit on the words compared in all edited lines of one text, which bounds the time to render
/// a review.
const MAX_TOTAL_WORDS: usize = 4 * MAX_COMPARED_TOKENS;

/// The text that a block belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DiffSide {
    /// The block is unchanged.
    Both,
    /// The block was removed or replaced.
    Old,
    /// The block was added, or is a replacement.
    New,
}

/// A sequence of whole lines.
#[derive(Debug, PartialEq, Eq)]
pub struct DiffBlock {
    /// The text that contains these lines.
    pub side: DiffSide,
    /// The text, in segments. `true` marks a segment that differs within edited lines.
    pub segments: Vec<(bool, String)>,
}

/// Returns the blocks of a unified diff of `old` and `new`. Together they contain both texts in
/// full.
pub fn diff_texts(old: &str, new: &str) -> Vec<DiffBlock> {
    let (mut blocks, mut line_budget, mut word_budget) =
        (Vec::new(), MAX_COMPARED_TOKENS, MAX_TOTAL_WORDS);
    for (old, new) in align_tokens(old, new, |c| c == '\n', &mut line_budget) {
        let is_edited = old != new && !old.is_empty() && !new.is_empty();
        let words = if is_edited {
            align_tokens(
                &old,
                &new,
                |c| !c.is_alphanumeric() || is_unspaced_script(c),
                &mut word_budget,
            )
        } else {
            vec![(old.clone(), new.clone())]
        };
        let sides: &[_] = if old == new {
            &[(DiffSide::Both, &old)]
        } else {
            &[(DiffSide::Old, &old), (DiffSide::New, &new)]
        };
        for (side, _) in sides.iter().filter(|(_, text)| !text.is_empty()) {
            let segments = words.iter().map(|(old, new)| {
                (is_edited && old != new, if *side == DiffSide::Old { old } else { new }.clone())
            });
            blocks.push(DiffBlock {
                side: *side,
                segments: segments.filter(|(_, text)| !text.is_empty()).collect(),
            });
        }
    }
    blocks
}

/// Splits both texts into tokens, and returns pairs of corresponding ranges. The two texts of a
/// pair are equal where nothing changed. The compared tokens are subtracted from `budget`.
fn align_tokens(
    old: &str,
    new: &str,
    is_token_end: fn(char) -> bool,
    budget: &mut usize,
) -> Vec<(String, String)> {
    let (old, new): (Vec<&str>, Vec<&str>) =
        (old.split_inclusive(is_token_end).collect(), new.split_inclusive(is_token_end).collect());
    let prefix_length = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
    let suffix_length = old
        .iter()
        .skip(prefix_length)
        .rev()
        .zip(new.iter().skip(prefix_length).rev())
        .take_while(|(old, new)| old == new)
        .count();
    let (old_range, new_range) =
        (prefix_length..old.len() - suffix_length, prefix_length..new.len() - suffix_length);
    let mut middle = vec![(old_range.clone(), new_range.clone())];
    let token_count = old_range.len() + new_range.len();
    if token_count <= MAX_COMPARED_TOKENS.min(*budget) {
        *budget -= token_count;
        let mut capture = Replace::new(Capture::new());
        let Ok(()) = myers::diff(&mut capture, &old, old_range.clone(), &new, new_range.clone());
        let operations = capture.into_inner().into_ops();
        middle = operations
            .iter()
            .map(|operation| (operation.old_range(), operation.new_range()))
            .collect();
    }
    let ranges = [(0..prefix_length, 0..prefix_length)]
        .into_iter()
        .chain(middle)
        .chain([(old_range.end..old.len(), new_range.end..new.len())]);
    let join_tokens =
        |tokens: &[&str], range| tokens.get(range).map(<[&str]>::concat).unwrap_or_default();
    ranges
        .map(|(old_range, new_range)| (join_tokens(&old, old_range), join_tokens(&new, new_range)))
        .collect()
}
