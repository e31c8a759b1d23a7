//! Interprets an input as edits to a valid token, because a fuzzer cannot guess a MAC or a
//! signature.

/// Applies `script` to `original`. `~` copies one byte, `|` ten bytes and `*` the remainder. `!`
/// skips a byte, `^` copies a byte plus one, and `<` rewinds. Any other byte is a literal.
pub fn apply_edits(script: &[u8], original: &str) -> Vec<u8> {
    let (mut rest, mut edited) = (original.bytes(), Vec::new());
    for instruction in script {
        match instruction {
            b'~' => edited.extend(rest.next()),
            b'|' => edited.extend(rest.by_ref().take(10)),
            b'*' => edited.extend(rest.by_ref()),
            b'!' => drop(rest.next()),
            b'^' => edited.extend(rest.next().map(|byte| byte + 1)),
            b'<' => rest = original.bytes(),
            byte => edited.push(*byte),
        }
    }
    edited
}
