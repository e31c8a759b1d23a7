//! `doorward gate`: runs the policy tests, and then an optional wrapped command.

use crate::config;
use crate::error::{CliResult, ExitKind};
use crate::output::{CommandOutput, print_stderr};
use crate::policy_test::isolation::{Isolation, build_isolated_command};
use crate::policy_test::{self, PolicyTestSuite};
use crate::root::RootArgument;
use crate::session::Session;
use serde_json::json;
use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::process::{Command, ExitStatus};

/// The arguments of `doorward gate`.
#[derive(clap::Args)]
pub struct Arguments {
    /// Send no request to a deployment, and run COMMAND with no network
    #[arg(long)]
    offline: bool,
    /// Allow COMMAND to use the network despite --offline
    #[arg(long, requires_all = ["offline", "command"])]
    allow_network: bool,
    #[command(flatten)]
    root: RootArgument,
    /// The configuration [default: doorward.toml in the root]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The calls that must be allowed or denied [default: doorward.gate.toml in the root]
    #[arg(long, value_name = "FILE")]
    expectations: Option<PathBuf>,
    /// The command to run if the gate passes
    #[arg(last = true)]
    command: Vec<OsString>,
}

/// Evaluates the expectations locally and, unless `--offline` is set, on the deployment. The
/// wrapped command runs only if all of them pass.
pub fn run_gate(arguments: Arguments, url: Option<&str>, json: bool) -> CliResult<CommandOutput> {
    let Arguments { offline, allow_network, root, config, expectations, command } = arguments;
    let root = root.resolve_directory()?;
    let mut suite = PolicyTestSuite::open(
        &config.unwrap_or_else(|| root.join(config::FILE_NAME)),
        &expectations.unwrap_or_else(|| root.join(policy_test::FILE_NAME)),
    )?;
    if !offline {
        let session = Session::open(url).map_err(|error| match error.exit {
            ExitKind::NotLoggedIn | ExitKind::Unavailable => ExitKind::with_message(
                error.exit,
                format!("{} (--offline does not contact the deployment)", error.message),
            ),
            _ => error,
        })?;
        suite.compare_with_deployment(&session)?;
    }
    let command_result =
        command.split_first().filter(|_| suite.has_passed()).map(|(program, program_arguments)| {
            run_wrapped_command(program, program_arguments, offline && !allow_network, json)
        });
    let command_result = command_result.transpose()?;
    let exit = match command_result {
        _ if !suite.has_passed() => ExitKind::Unmet,
        Some((status, _)) if !status.success() => ExitKind::CommandFailed,
        _ => ExitKind::Done,
    };
    let command = command_result
        .map(|(status, isolation)| json!({ "exit_code": status.code(), "isolation": isolation }));
    let json = json!({ "passed": suite.has_passed(), "expectations": suite.to_json(), "command": command });
    Ok(CommandOutput::new(json)
        .with_lines(suite.format_failures())
        .with_line(format!("{}.", suite.format_summary()))
        .with_lines(command_result.map(|(status, _)| format!("The command exited with {status}.")))
        .with_exit(exit))
}

/// Runs `program` to completion. If `json` is set, its standard output goes to standard error, so
/// that standard output holds only the JSON result.
fn run_wrapped_command(
    program: &OsString,
    arguments: &[OsString],
    offline: bool,
    json: bool,
) -> CliResult<(ExitStatus, Isolation)> {
    let (mut command, isolation) = if offline {
        build_isolated_command(program)
    } else {
        (Command::new(program), Isolation::None)
    };
    if json {
        command.stdout(io::stderr());
    }
    print_stderr(format!("Running {} {}.", program.display(), isolation.describe_mode()));
    let status = command.args(arguments).status().map_err(|error| {
        ExitKind::CommandFailed.with_message(format!("cannot run {}: {error}", program.display()))
    })?;
    Ok((status, isolation))
}
