//! Shipped metadata documents for clients whose hosts reject requests from some datacenter
//! addresses.

use super::DocumentUrl;
use alloc::format;
use alloc::string::String;

const CLAUDE_ID: &str = "https://claude.ai/oauth/mcp-oauth-client-metadata";
const CLAUDE_REDIRECT_URI: &str = "https://claude.ai/api/mcp/auth_callback";
const CLAUDE_CODE_ID: &str = "https://claude.ai/oauth/claude-code-client-metadata";
const CODEX_ID_PREFIX: &str = "https://chatgpt.com/oauth/codex";
const CODEX_ID_SUFFIX: &str = "/client.json";
/// A Codex callback id is nine bytes in base64url.
const CODEX_CALLBACK_ID_LENGTH: usize = 12;

impl DocumentUrl {
    /// Returns the JSON document to use while this URL cannot be fetched, if Doorward ships one.
    pub fn get_fallback_document(&self) -> Option<String> {
        let id = self.as_str();
        let (name, redirect_uris) = match id {
            CLAUDE_ID => ("Claude", format!(r#""{CLAUDE_REDIRECT_URI}""#)),
            CLAUDE_CODE_ID => ("Claude Code", format_loopback_uris("")),
            _ => ("Codex", format_loopback_uris(parse_codex_path_suffix(id)?)),
        };
        Some(format!(
            r#"{{"client_id":"{id}","client_name":"{name}","redirect_uris":[{redirect_uris}]}}"#
        ))
    }
}

fn format_loopback_uris(path_suffix: &str) -> String {
    format!(r#""http://127.0.0.1/callback{path_suffix}","http://localhost/callback{path_suffix}""#)
}

/// Current Codex versions share one document, for which this returns an empty suffix. Earlier ones
/// put `/{callback_id}` in both the client id and the redirect path.
fn parse_codex_path_suffix(client_id: &str) -> Option<&str> {
    let suffix = client_id.strip_prefix(CODEX_ID_PREFIX)?.strip_suffix(CODEX_ID_SUFFIX)?;
    let is_callback_id = |text: &str| {
        text.len() == CODEX_CALLBACK_ID_LENGTH
            && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    };
    (suffix.is_empty() || suffix.strip_prefix('/').is_some_and(is_callback_id)).then_some(suffix)
}
