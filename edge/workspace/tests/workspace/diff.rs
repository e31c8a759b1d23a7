//! Tests of the text diff.

use crate::memory::create_rng;
use doorward_workspace::diff::{DiffSide, diff_texts};

fn collect_diff_text(old: &str, new: &str, keep: impl Fn(DiffSide, bool) -> bool) -> String {
    let segments = diff_texts(old, new)
        .into_iter()
        .flat_map(|block| block.segments.into_iter().map(move |segment| (block.side, segment)));
    segments.filter(|(side, (marked, _))| keep(*side, *marked)).map(|(_, (_, text))| text).collect()
}

#[test]
fn diff_preserves_both_texts() {
    let mut rng = create_rng();
    for length in (0..500).map(|case| case % 30).chain([20_000]) {
        let mut text = || {
            (0..rng.usize(..=length))
                .map(|_| rng.choice(["a", "b", " ", "\n", "\r\n", "é"]).unwrap())
                .collect::<String>()
        };
        let (old, new) = (text(), text());
        assert_eq!(collect_diff_text(&old, &new, |side, _| side != DiffSide::New), old);
        assert_eq!(collect_diff_text(&old, &new, |side, _| side != DiffSide::Old), new);
    }
}

#[test]
fn diff_marks_only_edited_words() {
    let (old, new) =
        ("Returns\nwithin thirty days.\nAsk us.\n", "Returns\nwithin sixty days.\nAsk us.\n");
    assert_eq!(collect_diff_text(old, new, |side, _| side == DiffSide::Both), "Returns\nAsk us.\n");
    assert_eq!(collect_diff_text(old, new, |_, marked| marked), "thirty sixty ");
}
