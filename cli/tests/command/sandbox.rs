//! Runs the executable in a temporary directory, with its own home and an empty environment.

use serde_json::Value;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};
use tempfile::TempDir;

/// A configuration with a door of every kind.
pub const CONFIG: &str = include_str!("doorward.toml");

/// A temporary working directory, and the environment variables of commands that run in it.
pub struct Sandbox {
    directory: TempDir,
    variables: Vec<(&'static str, String)>,
}

/// The exit code and output of a finished process.
#[derive(Debug, PartialEq)]
pub struct ProcessOutput {
    pub exit_code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    /// Creates an empty sandbox.
    pub fn new() -> Self {
        Self { directory: TempDir::new().unwrap(), variables: Vec::new() }
    }

    /// Sets the environment variable `name` for later commands.
    pub fn with_env(mut self, name: &'static str, value: &str) -> Self {
        self.variables.push((name, value.into()));
        self
    }

    /// Returns the absolute path of `name` in the sandbox.
    pub fn resolve_path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.directory.path().join(name)
    }

    /// Writes the file `name`, and creates its parent directories.
    pub fn write_file(&self, name: &str, contents: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.resolve_path(name).parent().unwrap()).unwrap();
        fs::write(self.resolve_path(name), contents).unwrap();
        self
    }

    /// Reads the file `name` as UTF-8.
    pub fn read_file(&self, name: &str) -> String {
        fs::read_to_string(self.resolve_path(name)).unwrap()
    }

    /// Returns the permission bits of `name`.
    pub fn get_file_mode(&self, name: &str) -> u32 {
        fs::metadata(self.resolve_path(name)).unwrap().permissions().mode() & 0o777
    }

    /// Installs `script` as the program `name`, ahead of the system's on `PATH`.
    pub fn stub_program(&self, name: &str, script: &str) {
        let name = format!("bin/{name}");
        self.write_file(&name, format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(self.resolve_path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// Runs `doorward` with `command_line`, split at spaces.
    pub fn run_cli(&self, arguments: &str) -> ProcessOutput {
        self.run_cli_with_args(&arguments.split(' ').collect::<Vec<_>>())
    }

    /// Runs `doorward` with `arguments`, which may contain spaces.
    pub fn run_cli_with_args(&self, arguments: &[&str]) -> ProcessOutput {
        self.run_program(env!("CARGO_BIN_EXE_doorward"), arguments)
    }

    /// Runs a shell script and asserts that it succeeds. `$0` is the path of `doorward`.
    #[track_caller]
    pub fn run_shell(&self, script: &str) -> ProcessOutput {
        self.run_program("sh", &["-ec", script, env!("CARGO_BIN_EXE_doorward")]).assert_exit(0, "")
    }

    fn run_program(&self, program: &str, arguments: &[&str]) -> ProcessOutput {
        let output = Command::new(program)
            .args(arguments)
            .current_dir(self.resolve_path(""))
            .env_clear()
            .env(
                "PATH",
                format!("{}:{}", self.resolve_path("bin").display(), env::var("PATH").unwrap()),
            )
            .env("HOME", self.resolve_path("home"))
            .envs(self.variables.iter().cloned())
            .output()
            .unwrap();
        let decode = |bytes| String::from_utf8(bytes).unwrap();
        ProcessOutput {
            exit_code: output.status.code().unwrap(),
            stdout: decode(output.stdout),
            stderr: decode(output.stderr),
        }
    }
}

impl ProcessOutput {
    /// Asserts the exit code, and that either output stream contains `expected_text`.
    #[track_caller]
    pub fn assert_exit(self, code: i32, expected_text: &str) -> Self {
        assert_eq!(self.exit_code, code, "{self:#?}");
        assert!(
            self.stdout.contains(expected_text) || self.stderr.contains(expected_text),
            "no '{expected_text}' in {self:#?}"
        );
        self
    }

    /// Asserts that neither output stream contains `forbidden_text`.
    #[track_caller]
    pub fn assert_output_excludes(self, forbidden_text: &str) -> Self {
        assert!(
            !self.stdout.contains(forbidden_text) && !self.stderr.contains(forbidden_text),
            "{self:#?}"
        );
        self
    }

    /// Parses standard output as JSON.
    #[track_caller]
    pub fn parse_json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("not JSON: {self:#?}"))
    }
}
