//! Tests of help, JSON errors, shell completions and `doorward connect`.

use crate::sandbox::Sandbox;
use std::process::Command;

const MANUAL: &str =
    concat!(include_str!("../../../docs/cli.md"), include_str!("../../../docs/install.md"));

#[test]
fn every_command_and_flag_is_documented() {
    let sandbox = Sandbox::new();
    let help = sandbox.run_cli("--help").assert_exit(0, "Exit codes").stdout;
    let listed = help.split("Commands:\n").nth(1).unwrap().split("\n  help").next().unwrap();
    let commands: Vec<_> =
        listed.lines().map(|line| line.split_whitespace().next().unwrap()).collect();
    assert!(commands.len() > 10, "{commands:?}");
    for command in commands {
        let help = sandbox.run_cli(&format!("{command} --help")).assert_exit(0, "Usage").stdout;
        assert!(MANUAL.contains(&format!("doorward {command}")), "{command}");
        let words = help.split(|c: char| !c.is_ascii_alphabetic() && c != '-');
        for option in words.filter(|word| word.starts_with("--") && *word != "--help") {
            assert!(MANUAL.contains(option), "{command} {option}");
        }
    }
}

#[test]
fn json_flag_formats_errors_as_json() {
    for (command_line, code, name) in [
        ("check --json --nonsense", 2, "usage"),
        ("--json keys revoke ../me", 2, "usage"),
        ("check --json", 3, "invalid"),
        ("whoami --json", 4, "not_logged_in"),
    ] {
        let output = Sandbox::new().run_cli(command_line);
        assert_eq!(
            (output.exit_code, &output.parse_json()["error"]["code"], &*output.stderr),
            (code, &name.into(), "")
        );
    }
}

#[test]
fn completion_scripts_complete_commands_and_flags() {
    let sandbox = Sandbox::new();
    for shell in ["zsh", "fish", "powershell"] {
        sandbox
            .run_cli(&format!("completions {shell}"))
            .assert_exit(0, "allow-network")
            .assert_output_excludes(r"\u00");
    }
    let script = sandbox.run_cli("completions bash").stdout
        + r#"COMP_WORDS=(doorward gate --off) COMP_CWORD=2; _doorward doorward --off gate; echo "$COMPREPLY""#;
    assert_eq!(Command::new("bash").args(["-c", &script]).output().unwrap().stdout, b"--offline\n");
}

#[test]
fn connect_prints_variable_name_but_not_key() {
    let sandbox = Sandbox::new()
        .with_env("DOORWARD_API_KEY", "hunter2")
        .with_env("DOORWARD_URL", "https://auth.example.com");
    for client in ["claude-code", "mcp-json", "cursor", "codex"] {
        let stdout =
            sandbox.run_cli(&format!("connect {client}")).assert_output_excludes("hunter2").stdout;
        assert!(
            stdout.contains("DOORWARD_API_KEY") && stdout.contains("https://auth.example.com/mcp")
        );
    }
    let cursor = sandbox.run_cli("connect cursor --door /tools").parse_json();
    assert_eq!(cursor["mcpServers"]["doorward-tools"]["url"], "https://auth.example.com/tools");
    sandbox.run_cli("connect claude-code --door /'$(id)").assert_exit(2, "--door");
}

#[test]
fn manifest_lists_neither_server_nor_store() {
    let manifest = include_str!("../../Cargo.toml");
    assert!(manifest.contains("doorward-policy"));
    assert!(!manifest.contains("doorward-server") && !manifest.contains("doorward-store"));
}
