//! Mutations that keep JSON well formed. Nearly all of libFuzzer's own fail in the JSON parser.

const REPLACEMENT_VALUES: [&str; 17] = [
    "null",
    "true",
    "-0.0",
    "1e999",
    "18446744073709551616",
    "[]",
    "{}",
    r#""""#,
    r#""\ud800""#,
    r#""aé€İ🚪aé€İ🚪""#,
    r#""erase""#,
    r#""get_keys""#,
    r#""tools/call""#,
    r#""tools/list""#,
    r#""theirs""#,
    r#"["theirs"]"#,
    r#"[{"name":"erase"}]"#,
];

/// Mutates the key or the value of one object member, or duplicates it under an equivalent key.
/// Returns `None` if `input` has no member.
pub fn mutate_json(input: &[u8], seed: u32) -> Option<Vec<u8>> {
    let mut seed = seed as usize;
    let mut pick_index = |count: usize| {
        let index = seed.checked_rem(count)?;
        seed /= count;
        Some(index)
    };
    let text = str::from_utf8(input).ok()?;
    let colons = Vec::from_iter(text.match_indices("\":").map(|(index, _)| index));
    let (before, after) = text.split_at(colons[pick_index(colons.len())?]);
    let ((before, key), after) = (before.rsplit_once('"')?, &after[2..]);
    let mut values = serde_json::Deserializer::from_str(after).into_iter::<serde::de::IgnoredAny>();
    values.next()?.ok()?;
    let (value, after) = after.split_at(values.byte_offset());

    let replacement = REPLACEMENT_VALUES[pick_index(REPLACEMENT_VALUES.len())?];
    let spellings = [
        key.into(),
        key.to_uppercase(),
        key.replace('s', "ſ"),
        key.replace("Id", "_id"),
        format!(r"{key}\u0000"),
    ];
    let equivalent_key = &spellings[pick_index(spellings.len())?];
    let members = match pick_index(5)? {
        0 => format!(r#""{key}":{replacement}"#),
        1 => format!(r#""other":{value}"#),
        2 => format!(r#""{equivalent_key}":{replacement}"#),
        3 => format!(r#""{equivalent_key}":{replacement},"{key}":{value}"#),
        _ => format!(r#""{key}":{}"#, value.replacen('"', "\" ", 1)),
    };
    Some(format!("{before}{members}{after}").into())
}

#[test]
fn mutated_message_is_valid_json() {
    let message = br#"{"id":1,"params":{"taskId":"a","list":[{"b":null}]}}"#;
    let mutations = std::collections::BTreeSet::from_iter(
        (0..2000).map(|seed| mutate_json(message, seed).unwrap()),
    );
    assert!(mutations.len() > 100);
    assert!(
        mutations.iter().all(|mutation| crate::lenient_json::parse_members(mutation).is_some())
    );
}
