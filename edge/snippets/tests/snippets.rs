//! Tests of the configuration snippets for MCP clients.

#![allow(clippy::indexing_slicing, clippy::unwrap_used, reason = "a test fails by panicking")]

use doorward_policy::origin::Origin;
use doorward_snippets::ClientSnippets;
use serde_json::{Value, json};

const URL: &str = "https://auth.example.com/api/mcp";

#[test]
fn snippets_contain_door_url_and_key_variable() {
    let issuer = Origin::parse("https://auth.example.com").unwrap();
    let snippets = ClientSnippets::new(&issuer, "/api/mcp").unwrap();
    let entry = |text: String| {
        serde_json::from_str::<Value>(&text).unwrap()["mcpServers"]["doorward-api-mcp"].take()
    };
    let headers = |variable| json!({ "Authorization": format!("Bearer ${{{variable}}}") });
    assert_eq!(
        entry(snippets.render_mcp_json()),
        json!({ "type": "http", "url": URL, "headers": headers("DOORWARD_API_KEY") })
    );
    assert_eq!(
        entry(snippets.render_cursor_json()),
        json!({ "url": URL, "headers": headers("env:DOORWARD_API_KEY") })
    );
    assert_eq!(
        snippets.render_codex_toml().lines().collect::<Vec<_>>(),
        [
            "[mcp_servers.doorward-api-mcp]",
            &format!("url = \"{URL}\""),
            "bearer_token_env_var = \"DOORWARD_API_KEY\""
        ]
    );
    let command = snippets.render_claude_code_command();
    assert!(command.contains(&format!(" doorward-api-mcp '{URL}' ")), "{command}");
    assert!(command.ends_with("'Authorization: Bearer ${DOORWARD_API_KEY}'"), "{command}");
}

#[test]
fn path_with_shell_or_file_syntax_is_rejected() {
    let issuer = Origin::parse("http://[::1]:8787").unwrap();
    assert!(
        ClientSnippets::new(&issuer, "/mcp")
            .unwrap()
            .render_codex_toml()
            .starts_with("[mcp_servers.doorward]")
    );
    for path in ["mcp", "/a'b", "/a\"b", "/a b", "/$a", "/a\nb", "/a\\b"] {
        assert!(ClientSnippets::new(&issuer, path).is_none(), "{path}");
    }
}
