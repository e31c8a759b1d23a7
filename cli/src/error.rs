//! The CLI's error type and exit codes.

use crate::output::{self, CommandOutput};
use serde::Serialize;
use serde_json::json;
use std::fmt::Display;
use std::io;
use std::path::Path;
use std::process::ExitCode;

/// The result of any fallible step of a command.
pub type CliResult<T> = Result<T, CliError>;

/// How a command ended. The discriminant is the exit code, and the serialized name is `error.code`
/// in JSON output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ExitKind {
    /// The command succeeded.
    Done = 0,
    /// A gate expectation or `status --check` failed.
    Unmet = 1,
    /// An argument or an environment variable is invalid.
    Usage = 2,
    /// A file or the checkout is invalid.
    Invalid = 3,
    /// There is no valid credential.
    NotLoggedIn = 4,
    /// The credential lacks a permission, or the login was denied.
    NotPermitted = 5,
    /// The deployment rejected the request, or sent an unexpected response.
    Refused = 6,
    /// The deployment is unreachable, overloaded or rate limited.
    Unavailable = 7,
    /// The command that `gate` wraps failed.
    CommandFailed = 8,
    /// A local file operation or program failed.
    System = 9,
}

/// An error that ends a command.
#[derive(Clone, Debug)]
pub struct CliError {
    /// Determines the exit code.
    pub exit: ExitKind,
    /// The text for the user. It never contains a credential.
    pub message: String,
}

impl ExitKind {
    /// Creates an error of this kind.
    pub fn with_message(self, message: impl Display) -> CliError {
        CliError { exit: self, message: message.to_string() }
    }
}

impl CliError {
    /// Returns a `map_err` function for an I/O error from writing `path`.
    pub fn map_write_error(path: &Path) -> impl Fn(io::Error) -> Self {
        move |error| {
            ExitKind::System.with_message(format!("cannot write {}: {error}", path.display()))
        }
    }

    /// Appends `hint`, a sentence that tells the user how to fix the error.
    pub fn with_hint(self, hint: impl Display) -> Self {
        self.exit.with_message(format!("{}. {hint}", self.message.trim_end_matches('.')))
    }

    /// Prints the error, as JSON to standard output if `json` is set and otherwise as text to
    /// standard error, and returns the exit code.
    pub fn print(self, json: bool) -> ExitCode {
        let error = json!({ "error": { "code": self.exit, "message": self.message } });
        if !json {
            output::print_stderr(format!("doorward: {}", self.message));
        }
        CommandOutput::new(error).with_exit(self.exit).print(json)
    }
}
