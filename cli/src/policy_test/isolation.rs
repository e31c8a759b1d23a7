//! Runs a command without network access, where the operating system permits that.

use crate::api_client::OFFLINE_VARIABLE;
use serde::Serialize;
use std::ffi::OsStr;
use std::process::Command;

/// The `unshare` flags to try, in order. Root needs no user namespace, and inside one it would lose
/// access to other users' files.
const UNSHARE_FLAG_SETS: [&[&str]; 2] = [&["--net"], &["--map-current-user", "--net"]];

/// How the wrapped command was isolated from the network.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Isolation {
    /// It ran in an empty network namespace.
    Unshare,
    /// It only received `DOORWARD_OFFLINE=1`, because `unshare` is unavailable.
    Environment,
    /// Isolation was not requested.
    None,
}

impl Isolation {
    /// Returns a phrase that completes "Running PROGRAM".
    pub fn describe_mode(self) -> &'static str {
        match self {
            Self::Unshare => "with no network, under unshare",
            Self::Environment => {
                "with DOORWARD_OFFLINE=1. Nothing blocks the network: unshare is not permitted here"
            }
            Self::None => "with the network",
        }
    }
}

/// Returns a command that runs `program` with the strongest available isolation.
pub fn build_isolated_command(program: &OsStr) -> (Command, Isolation) {
    let is_permitted = |flags: &&[&str]| {
        let probe = || Command::new("unshare").args(*flags).args(["unshare", "--version"]).output();
        cfg!(target_os = "linux") && probe().is_ok_and(|output| output.status.success())
    };
    let (mut command, isolation) = match UNSHARE_FLAG_SETS.into_iter().find(is_permitted) {
        Some(flags) => {
            let mut unshare = Command::new("unshare");
            unshare.args(flags).arg("--").arg(program);
            (unshare, Isolation::Unshare)
        }
        None => (Command::new(program), Isolation::Environment),
    };
    command.env(OFFLINE_VARIABLE, "1");
    (command, isolation)
}
