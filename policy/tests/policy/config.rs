//! Tests valid configurations and the size limits.

use crate::property::check_property;
use crate::{EVERY_KEY, load_sample_policy};
use doorward_policy::Policy;
use doorward_policy::budget::{LimitKind, Rate};
use doorward_policy::config::compile_section;
use doorward_policy::door::Target;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use std::collections::BTreeMap;

const SHIPPED: &str = include_str!("../../../doorward.toml");

fn format_compiled_policy(text: &str) -> String {
    let policy = Policy::from_toml(text).unwrap();
    format!("{policy:?}").replace(policy.digest(), "")
}

#[test]
fn digest_ignores_byte_order_mark_and_crlf_but_no_other_edit() {
    let get_digest = |text: &str| Policy::from_toml(text).unwrap().digest().to_owned();
    // The output of `printf '[roles.owner]\n' | sha256sum`.
    let expected = "941c6349ff520f4b0ed7b0bef6f443f98944f525b94466c1227d1cbd6d81e1d0";
    for text in ["[roles.owner]\n", "[roles.owner]\r\n", "\u{FEFF}[roles.owner]\r\n"] {
        assert_eq!(get_digest(text), expected, "{text:?}");
    }
    assert_ne!(get_digest("[roles.owner]\nadmin = true\n"), expected);
}

#[test]
fn each_setting_reaches_the_policy() {
    let policy = load_sample_policy();
    assert_eq!(policy.name.as_str(), "Example Notes");
    assert_eq!(policy.agents.client_ids[0].as_str(), "notes-agent");
    assert_eq!(policy.resources[0].secret, "FILES_SECRET");
    let limits = &policy.limits;
    assert_eq!(
        [LimitKind::Read, LimitKind::Write].map(|cost| limits.get_budget_rate(cost)),
        [100, 20].map(Rate::per_minute)
    );
    assert_eq!(
        (limits.starts_per_minute, limits.anonymous_reads_per_minute, limits.lease_ms),
        (5, 7, 250)
    );
    let [Target::Upstream(api), Target::Upstream(tools)] =
        ["/api", "/tools"].map(|path| &policy.get_door(path).unwrap().target)
    else {
        panic!()
    };
    assert_eq!(
        (api.url.as_str(), api.secret.as_deref()),
        ("https://notes.example.com/v1", Some("NOTES_TOKEN"))
    );
    assert_eq!(tools.secret_headers, [("x-gateway-key".into(), "GATEWAY_KEY".into())]);
    assert_eq!((tools.binding.as_deref(), tools.timeout.as_secs()), (Some("TOOLS"), 5));
}

#[test]
fn shipped_configuration_loads() {
    assert!(!Policy::from_toml(SHIPPED).unwrap().doors().is_empty());
}

#[test]
fn whitespace_and_line_endings_do_not_change_policy() {
    for text in [EVERY_KEY, SHIPPED] {
        for variant in [
            format!("\u{FEFF}{text}"),
            format!("\u{FEFF}{}", text.replace('\n', "\r\n")),
            text.trim_end().into(),
            text.replace('\n', " \t\n\t"),
            text.replace('\n', " # naïve “note”\n\n"),
            text.replace('\'', "\\u0027").replace("\"notes:read\"", "'notes:read'"),
            text.replace(" = ", "="),
            text.replace("\"] }", "\",\n] }"),
        ] {
            assert_eq!(format_compiled_policy(&variant), format_compiled_policy(text), "{variant}");
        }
    }
}

#[test]
fn table_syntax_and_order_do_not_change_policy() {
    let inline =
        "scopes = { a = { description = 'Read it' } }\nroles = { owner = { scopes = ['a'] } }";
    for text in [
        "roles.owner.scopes = ['a']\nscopes.a.description = 'Read it'",
        "[roles.owner]\nscopes = [\n  'a', # all\n]\n[scopes.a]\ndescription = '''\n  Read\n  it\n'''",
        "[roles]\nowner = {\n  scopes = ['a'],\n}\n[scopes]\n'a' = { description = 'Read it' }",
    ] {
        assert_eq!(format_compiled_policy(text), format_compiled_policy(inline), "{text}");
    }
    assert_ne!(
        format_compiled_policy(&inline.replace("['a']", "[]")),
        format_compiled_policy(inline),
        "the Debug output should include the scopes of a role"
    );
}

#[test]
fn arbitrary_text_loads_or_returns_located_error() {
    let fragments = [
        "", "\"", "'''", "[", "]", "{", "}", "=", ".", "\n", "\r", "#", "é", "*", "/", "\\", "\0",
        "\u{FEFF}", "-1",
    ];
    let mutated =
        vec((any::<Index>(), 0..6usize, select(fragments.to_vec())), 1..3).prop_map(|edits| {
            let mut text: Vec<char> = EVERY_KEY.chars().collect();
            for (index, length, fragment) in edits {
                let start = index.index(text.len() - length);
                text.splice(start..start + length, fragment.chars());
            }
            String::from_iter(text)
        });
    let random_text = vec(any::<char>(), 0..40).prop_map(String::from_iter);
    check_property(
        800,
        prop_oneof![mutated, random_text],
        |text, outcomes| match Policy::from_toml(&text) {
            Ok(_) => outcomes.record_outcome("loaded"),
            Err(error) => {
                assert!((1..=text.split('\n').count()).contains(&error.line), "{error}");
                assert!(
                    ![&error.key, &error.problem, &error.hint].iter().any(|part| part.is_empty()),
                    "{error}"
                );
                outcomes.record_outcome("rejected");
            }
        },
    )
    .assert_includes("loaded rejected");
}

#[test]
fn huge_or_deeply_nested_text_is_an_error() {
    let repeat_deeply = |unit: &str| unit.repeat(20_000);
    for text in [
        format!("a = {}", repeat_deeply("[")),
        format!("a = {}", repeat_deeply("{a=")),
        format!("{}a = 1", repeat_deeply("a.")),
        format!("[roles.owner]{}", " ".repeat(1 << 20)),
    ] {
        assert!(Policy::from_toml(&text).is_err());
    }
}

#[test]
fn size_limits_are_inclusive() {
    let format_entries =
        |count, entry: fn(usize) -> String| (1..count).map(entry).collect::<String>();
    let texts: [(usize, &dyn Fn(usize) -> String); 5] = [
        (1 << 20, &|size| format!("#{}", " ".repeat(size - "[roles.owner]\n#".len()))),
        (256, &|count| format_entries(count, |n| format!("[roles.r{n}]\n"))),
        (4096, &|count| {
            format_entries(count + 1, |n| format!("[scopes.s{n}]\ndescription = 'A'\n"))
        }),
        (128, &|length| format!("[scopes.{}]\ndescription = 'A'", "s".repeat(length))),
        (6, &|depth| format!("[asset_types]\na = {}{}", "[".repeat(depth), "]".repeat(depth))),
    ];
    for (limit, text) in texts {
        let is_loadable =
            |size| Policy::from_toml(&format!("[roles.owner]\n{}", text(size))).is_ok();
        assert_eq!([limit, limit + 1].map(is_loadable), [true, false], "{limit}");
    }
}

#[test]
fn digits_in_names_and_authorization_secret_header_are_accepted() {
    let text = EVERY_KEY
        .replace("X-Gateway-Key", "Authorization")
        .replace("GATEWAY_KEY", "KEY_2")
        .replace("organizations = \"any\"", "secret_headers.X-Key = 'KEY'")
        .replace("/apiary", "/v1.0/a-b_c~");
    assert!(Policy::from_toml(&text).unwrap().get_door("/v1.0/a-b_c~").is_some());
}

#[test]
fn external_section_is_strict_and_errors_have_lines() {
    let read_section = |text: &str| {
        compile_section(text, "asset_types", |key, table: BTreeMap<String, u32>| {
            match table.get("a") {
                Some(0) => Err(key.join("a").create_error("it is zero", "write more")),
                number => Ok(number.copied()),
            }
        })
        .map_err(|error| (error.key, error.line))
    };
    assert_eq!((read_section(""), read_section("asset_types.a = 7")), (Ok(None), Ok(Some(7))));
    for value in ["0", "'7'"] {
        assert_eq!(
            read_section(&format!("[asset_types]\na = {value}")),
            Err(("asset_types.a".into(), 2))
        );
    }
}
