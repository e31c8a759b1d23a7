//! A snapshot of the tokenizer's output for every Unicode scalar value.
//!
//! An update removes an asset's old postings by tokenizing its old content again, so a change in
//! tokenization leaves stale postings in stored indexes. The output also depends on the Unicode
//! versions of the standard library and of `unicode-normalization`. After an upgrade of either, a
//! range's digest may change only because of newly assigned characters.

use super::tokenizer::split_words;
use expect_test::expect_file;
use sha2::{Digest, Sha256};

const RANGE_SIZE: u32 = 0x1000;

/// Appends the tokens of a text in which `c` follows both a Latin and a Han character. The two
/// contexts distinguish letters, combining marks, ignored characters and separators.
fn append_tokens(c: char, output: &mut Vec<u8>) {
    for token in split_words(&String::from_iter(['a', c, 'b', '中', c, '文'])) {
        output.extend_from_slice(token.text.as_bytes());
        output.extend_from_slice(&[0xFF, token.span.start as u8, token.span.end as u8]);
    }
}

#[test]
fn tokens_of_every_scalar_value_match_snapshot() {
    let mut ranges: Vec<(u32, u32, String)> = Vec::new();
    for start in (0..=u32::from(char::MAX)).step_by(RANGE_SIZE as usize) {
        let end = start + RANGE_SIZE - 1;
        let mut output = Vec::new();
        (start..=end).filter_map(char::from_u32).for_each(|c| append_tokens(c, &mut output));
        let digest = Sha256::digest(output);
        let digest = String::from_iter(digest.iter().take(8).map(|byte| format!("{byte:02x}")));
        // Adjacent ranges that contain only separators have equal digests, and share a line.
        match ranges.last_mut().filter(|(.., previous)| *previous == digest) {
            Some((_, previous_end, _)) => *previous_end = end,
            None => ranges.push((start, end, digest)),
        }
    }
    let lines =
        ranges.iter().map(|(start, end, digest)| format!("U+{start:04X}..U+{end:04X} {digest}\n"));
    expect_file!["tokens.txt"].assert_eq(&String::from_iter(lines));
}
