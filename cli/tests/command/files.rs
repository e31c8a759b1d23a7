//! Tests of input files: encodings, line endings, size limits and control characters.

use crate::mock_server::MockServer;
use crate::sandbox::{CONFIG, Sandbox};
use serde_json::{Value, json};

const EXPECTATIONS: &str = "# Grüße\n[[allow]]\nname = \"閲覧者は書ける\"\nrole = \"viewer\"\nroute = \"POST /api/evals\"\n";
const OPERATIONS: &str =
    "[\n{\"op\": \"upsert_asset\", \"content\": {\"title\": \"Grüße, 世界\"}}\n]\n";

fn list_sample_files() -> [(&'static str, String, &'static str); 3] {
    [
        (
            "doorward.toml",
            CONFIG.replacen("Read evaluations", "Prüfungen lesen, قراءة", 1),
            "check",
        ),
        ("doorward.gate.toml", EXPECTATIONS.into(), "gate --offline"),
        ("change.json", OPERATIONS.into(), "stage change.json"),
    ]
}

fn create_sandbox(mock: &MockServer) -> Sandbox {
    let sandbox =
        Sandbox::new().with_env("DOORWARD_URL", &mock.origin).with_env("DOORWARD_API_KEY", "key");
    sandbox.write_file("doorward.toml", CONFIG);
    sandbox
}

#[test]
fn bom_and_crlf_do_not_change_output() {
    let mock = MockServer::start_default();
    for (name, original, command) in list_sample_files() {
        let sandbox = create_sandbox(&mock);
        let expected = sandbox.write_file(name, &original).run_cli(command);
        assert!(
            expected.exit_code <= 1 && !expected.stdout.is_ascii() || name == "change.json",
            "{expected:?}"
        );
        let crlf = original.replace('\n', "\r\n");
        for contents in [
            format!("\u{FEFF}{original}"),
            format!("\u{FEFF}{crlf}"),
            crlf,
            original.trim_end().into(),
        ] {
            assert_eq!(
                sandbox.write_file(name, &contents).run_cli(command),
                expected,
                "{contents:?}"
            );
        }
    }
    let requests = mock.list_requests("/api/projects/default/workspace/changes");
    let operations: Value = serde_json::from_str(OPERATIONS).unwrap();
    assert_eq!(requests.len(), 5);
    for request in requests {
        assert_eq!(
            serde_json::from_str::<Value>(&request.body).unwrap(),
            json!({ "operations": operations })
        );
    }
}

#[test]
fn non_utf8_file_is_rejected_with_line_number() {
    let mock = MockServer::start_default();
    for (name, original, command) in list_sample_files() {
        let utf16 =
            |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>();
        let latin1 = original.chars().map(|c| u8::try_from(c).unwrap_or(b'?')).collect();
        let umlaut_line = original.lines().position(|line| line.contains('ü')).unwrap() + 1;
        let ascii = original.replace(|c: char| !c.is_ascii(), "");
        for (contents, line) in
            [(utf16(&format!("\u{FEFF}{original}")), 1), (utf16(&ascii), 1), (latin1, umlaut_line)]
        {
            let expected_message = format!("{name}, line {line}: the text is not UTF-8");
            create_sandbox(&mock)
                .write_file(name, contents)
                .run_cli(command)
                .assert_exit(3, &expected_message);
        }
    }
    assert!(mock.list_requests("/").is_empty());
}

#[test]
fn oversized_file_is_rejected_without_full_read() {
    Sandbox::new().run_cli("check /dev/zero").assert_exit(3, "larger than 1 MiB");
}

#[test]
fn control_chars_from_file_are_escaped() {
    let sandbox = create_sandbox(&MockServer::start_default());
    sandbox.write_file("doorward.gate.toml", EXPECTATIONS.replace("閲", r"\u001b[2J\n"));
    sandbox
        .run_cli("gate --offline")
        .assert_exit(1, r"\u001b[2J\u000a")
        .assert_output_excludes("\u{1b}");
}
