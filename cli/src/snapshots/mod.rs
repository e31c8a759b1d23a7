//! Snapshots of the flags, and of the enum values that `--json` prints. docs/testing.md explains how
//! to update one.

use crate::Arguments;
use crate::error::ExitKind;
use crate::git::CommitRelation;
use crate::policy_test::isolation::Isolation;
use clap::{Command, CommandFactory};
use expect_test::expect_file;
use serde_json::json;
use std::collections::BTreeSet;

/// Returns one line for `command` and one for each of its subcommands, recursively.
fn describe_command(parent: &str, command: &Command) -> String {
    let path = format!("{parent}{} ", command.get_name());
    let mut arguments = Vec::from_iter(command.get_arguments().map(|argument| {
        let long = argument.get_long().map_or("positional".into(), |long| format!("--{long}"));
        let short = argument.get_short().map(|short| format!(",-{short}")).unwrap_or_default();
        if !argument.get_action().takes_values() {
            return long + &short;
        }
        let values = argument.get_possible_values();
        let values = BTreeSet::from_iter(values.iter().map(|value| value.get_name()));
        format!("{long}{short}=<{}>", Vec::from_iter(values).join("|"))
    }));
    arguments.sort();
    let mut subcommands = Vec::from_iter(
        command.get_subcommands().map(|subcommand| describe_command(&path, subcommand)),
    );
    subcommands.sort();
    format!("{}\n{}", (path + &arguments.join(" ")).trim_end(), subcommands.concat())
}

#[test]
fn commands_and_flags_match_snapshot() {
    expect_file!["flags.txt"].assert_eq(&describe_command("", &Arguments::command()));
}

/// Formats the serialized `$variant`s of `$type`, and fails to compile if one is missing.
macro_rules! serialize_variants {
    ($type:ident: $($variant:ident)*) => {
        [$($type::$variant),*].map(|value| match value {
            $($type::$variant)|* => (value, json!(value)),
        })
    };
}

#[test]
fn error_codes_and_enum_values_match_snapshot() {
    let exits = serialize_variants!(ExitKind: Done Unmet Usage Invalid NotLoggedIn NotPermitted Refused
        Unavailable CommandFailed System);
    let relations = serialize_variants!(CommitRelation: Same Ahead Behind Diverged Unknown);
    let isolations = serialize_variants!(Isolation: Unshare Environment None);
    let lines = [
        exits.map(|(exit, name)| format!("error.code {name} exits with {}\n", exit as u8)).concat(),
        relations.map(|(_, name)| format!("status checkout.state {name}\n")).concat(),
        isolations.map(|(_, name)| format!("gate command.isolation {name}\n")).concat(),
    ];
    expect_file!["enums.txt"].assert_eq(&lines.concat());
}
