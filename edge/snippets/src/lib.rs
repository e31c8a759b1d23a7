//! Configuration snippets that connect an MCP client to a door. A snippet names the environment
//! variable that holds the API key, and never contains the key.

#![warn(missing_docs)]

use doorward_policy::origin::Origin;

/// The environment variable that holds an API key.
pub const KEY_VARIABLE: &str = "DOORWARD_API_KEY";
/// The environment variable that holds a deployment's origin.
pub const URL_VARIABLE: &str = "DOORWARD_URL";
/// The path of the workspace door in the shipped configuration.
pub const DEFAULT_DOOR_PATH: &str = "/mcp";

/// Renders the snippets for one door. `name` and `url` need no escaping in single-quoted shell
/// strings, JSON or TOML.
pub struct ClientSnippets {
    name: String,
    url: String,
}

impl ClientSnippets {
    /// Returns `None` if `door_path` is not absolute, or if the URL contains a character that a
    /// shell, JSON or TOML could interpret as syntax.
    pub fn new(issuer: &Origin, door_path: &str) -> Option<Self> {
        let url = format!("{issuer}{door_path}");
        let is_safe_char = |c: char| c.is_ascii_alphanumeric() || "-._~/:[]".contains(c);
        let suffix = if door_path == DEFAULT_DOOR_PATH { "" } else { door_path };
        let name = format!("doorward{}", suffix.replace(|c: char| !c.is_ascii_alphanumeric(), "-"));
        (door_path.starts_with('/') && url.chars().all(is_safe_char)).then_some(Self { name, url })
    }

    /// Returns a `claude mcp add` command. Its single quotes keep the shell from expanding the
    /// variable, which would write the key to the client's file.
    pub fn render_claude_code_command(&self) -> String {
        let Self { name, url } = self;
        format!(
            "claude mcp add --transport http {name} '{url}' \\\n  --header 'Authorization: Bearer ${{{KEY_VARIABLE}}}'"
        )
    }

    /// Returns the contents of Claude Code's `.mcp.json`.
    pub fn render_mcp_json(&self) -> String {
        self.render_json("\n      \"type\": \"http\",", "")
    }

    /// Returns the contents of `.cursor/mcp.json`.
    pub fn render_cursor_json(&self) -> String {
        self.render_json("", "env:")
    }

    /// Returns a table for `~/.codex/config.toml`.
    pub fn render_codex_toml(&self) -> String {
        let Self { name, url } = self;
        format!("[mcp_servers.{name}]\nurl = \"{url}\"\nbearer_token_env_var = \"{KEY_VARIABLE}\"")
    }

    fn render_json(&self, transport: &str, namespace: &str) -> String {
        let Self { name, url } = self;
        format!(
            r#"{{
  "mcpServers": {{
    "{name}": {{{transport}
      "url": "{url}",
      "headers": {{ "Authorization": "Bearer ${{{namespace}{KEY_VARIABLE}}}" }}
    }}
  }}
}}"#
        )
    }
}
