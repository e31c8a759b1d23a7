//! `doorward connect`: prints an MCP client's configuration. It reads no credential, so it cannot
//! print one.

use crate::error::{CliResult, ExitKind};
use crate::output::{CommandOutput, print_stderr};
use crate::settings;
use doorward_snippets::{ClientSnippets, DEFAULT_DOOR_PATH, KEY_VARIABLE};
use serde_json::json;

/// The arguments of `doorward connect`.
#[derive(clap::Args)]
pub struct Arguments {
    /// The MCP client to configure
    client: Client,
    /// The path of the MCP door
    #[arg(long, value_name = "PATH", default_value = DEFAULT_DOOR_PATH)]
    door: String,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Client {
    /// A `claude mcp add` command
    ClaudeCode,
    /// For Claude Code's .mcp.json
    McpJson,
    /// For .cursor/mcp.json
    Cursor,
    /// For ~/.codex/config.toml
    Codex,
}

/// Returns the snippet for `client`, and prints the usage instruction to standard error.
pub fn run_connect(
    Arguments { client, door }: Arguments,
    url: Option<&str>,
) -> CliResult<CommandOutput> {
    let snippets =
        ClientSnippets::new(&settings::require_origin(url)?, &door).ok_or_else(|| {
            ExitKind::Usage
                .with_message("--door must be a path like /mcp, of letters, digits and -._~/")
        })?;
    let (text, file) = match client {
        Client::ClaudeCode => (snippets.render_claude_code_command(), None),
        Client::McpJson => (snippets.render_mcp_json(), Some(".mcp.json")),
        Client::Cursor => (snippets.render_cursor_json(), Some(".cursor/mcp.json")),
        Client::Codex => (snippets.render_codex_toml(), Some("~/.codex/config.toml")),
    };
    let instruction = file.map_or("Run this".into(), |file| format!("Add this to {file}"));
    print_stderr(format!(
        "{instruction}, and set {KEY_VARIABLE} in the shell that starts the client."
    ));
    let json = json!({ "text": text, "file": file, "variable": KEY_VARIABLE });
    Ok(CommandOutput::new(json).with_lines(text.lines()))
}
