//! The `doorward` command. Each subcommand is a module of [`commands`], and returns a
//! [`CommandOutput`].

mod access_report;
mod api_client;
mod commands;
mod config;
mod error;
mod git;
mod output;
mod package;
mod policy_test;
mod root;
mod saved_logins;
mod session;
mod settings;
#[cfg(test)]
mod snapshots;
mod text_file;

use clap::{CommandFactory, Parser, Subcommand};
use commands::{check, connect, init, keys, link, login, logout, stage, status, whoami};
use error::{CliResult, ExitKind};
use output::CommandOutput;
use std::process::ExitCode;

const AFTER_HELP: &str = "\
Environment:
  DOORWARD_URL          The deployment, instead of --url
  DOORWARD_API_KEY      A credential for CI, used instead of the saved login
  DOORWARD_CONFIG_HOME  The absolute path of the directory of saved logins
  DOORWARD_OFFLINE=1    Disable network access

Exit codes:
  0  success                        5  not permitted
  1  an expectation is not met      6  the deployment rejected the request
  2  invalid usage                  7  the deployment is unavailable
  3  a file or checkout is invalid  8  the wrapped command failed
  4  not logged in                  9  a local file or program failed";

/// Credentials for AI agents that a named person approved
#[derive(Parser)]
#[command(version, after_help = AFTER_HELP, max_term_width = 100)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// The deployment's origin [default: DOORWARD_URL, or that of the last login]
    #[arg(long, global = true, help_heading = "Global options")]
    url: Option<String>,
    /// Print the result, or the error, as one JSON object
    #[arg(long, global = true, help_heading = "Global options")]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Log in with a session that you approve in a browser
    Login(login::Arguments),
    /// Revoke and delete the saved session
    Logout(logout::Arguments),
    /// Show the credential's user, organization and scopes
    Whoami,
    /// Link this repository to a project, and pin its snapshot to a commit
    Link(link::LinkArguments),
    /// Remove this repository's link
    Unlink(link::LinkKeyArguments),
    /// Report the state of the identity, link, checkout, snapshot, gate and server
    Status(status::Arguments),
    /// Check doorward.gate.toml against doorward.toml, and against the deployment
    Gate(commands::gate::Arguments),
    /// List or revoke the organization's credentials
    #[command(subcommand)]
    Keys(keys::KeysCommand),
    /// Stage a file of operations as a change request in a project's workspace
    Stage(stage::Arguments),
    /// Print an MCP client's configuration, which never contains the key
    Connect(connect::Arguments),
    /// Create a directory that deploys Doorward without a Rust toolchain
    Init(init::Arguments),
    /// Validate a configuration, and print the roles that can use each rule
    Check(check::Arguments),
    /// Print completions for a shell
    Completions { shell: clap_complete::Shell },
}

fn main() -> ExitCode {
    let Arguments { command, url, json } = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        Err(error) if error.use_stderr() && has_json_flag() => {
            return ExitKind::Usage.with_message(error.to_string().trim()).print(true);
        }
        Err(error) => error.exit(),
    };
    match run_command(command, url.as_deref(), json) {
        Ok(report) => report.print(json),
        Err(error) => error.print(json),
    }
}

/// Detects `--json` without clap, for the case in which parsing has failed.
fn has_json_flag() -> bool {
    std::env::args_os().take_while(|argument| argument != "--").any(|argument| argument == "--json")
}

fn run_command(command: Command, url: Option<&str>, json: bool) -> CliResult<CommandOutput> {
    match command {
        Command::Login(arguments) => login::run_login(arguments, url),
        Command::Logout(arguments) => logout::run_logout(arguments, url),
        Command::Whoami => whoami::run_whoami(url),
        Command::Link(arguments) => link::run_link(arguments, url),
        Command::Unlink(link_key) => link::run_unlink(link_key, url),
        Command::Status(arguments) => status::run_status(arguments, url),
        Command::Gate(arguments) => commands::gate::run_gate(arguments, url, json),
        Command::Keys(command) => keys::run_keys(command, url),
        Command::Stage(arguments) => stage::run_stage(arguments, url),
        Command::Connect(arguments) => connect::run_connect(arguments, url),
        Command::Init(arguments) => init::run_init(arguments),
        Command::Check(arguments) => check::run_check(arguments),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "doorward", &mut script);
            let script = String::from_utf8_lossy(&script);
            Ok(CommandOutput::new(serde_json::json!({ "script": script }))
                .with_lines(script.lines()))
        }
    }
}
