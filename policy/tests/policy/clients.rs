//! Tests pinned clients and client metadata documents.

use crate::{EVERY_KEY, load_sample_policy};
use doorward_policy::Policy;
use doorward_policy::client::ClientDocumentError::{self, Malformed, NotPublic, WrongId};
use doorward_policy::client::{ClientProfile, DocumentUrl, MAX_DOCUMENT_SIZE};
use doorward_policy::label::{Label, LabelError};
use doorward_policy::redirect::RedirectUriError;
use serde_json::json;

const ID: &str = "https://app.example.com/client.json";
const CALLBACK: &str = "https://app.example.com/cb";

fn create_profile() -> ClientProfile {
    ClientProfile { name: Label::parse("App").ok(), redirect_uris: vec![CALLBACK.into()] }
}

fn parse_document(text: &str) -> Result<ClientProfile, ClientDocumentError> {
    load_sample_policy().parse_client_document(&DocumentUrl::parse(ID).unwrap(), text)
}

#[test]
fn pinned_client_is_found_by_exact_id() {
    let text = format!("{EVERY_KEY}[clients.app]\nname = 'App'\nredirect_uris = ['{CALLBACK}']");
    let policy = Policy::from_toml(&text).unwrap();
    assert_eq!(
        ["app", "App"].map(|id| policy.get_pinned_client(id)),
        [Some(&create_profile()), None]
    );
}

#[test]
fn document_url_must_be_canonical_public_https() {
    let url = DocumentUrl::parse(ID).unwrap();
    assert_eq!((url.as_str(), url.host()), (ID, "app.example.com"));
    let create_id_of_length = |length: usize| format!("{ID}{}", "a".repeat(length - ID.len()));
    assert!(DocumentUrl::parse(&create_id_of_length(2000)).is_ok());
    for id in [
        "http://app.example.com/c",
        "https://app.example.com/",
        "https://app.example.com:8443/c",
        "https://app.example.com/a/../c",
        "https://app.example.com/c#top",
        "https://APP.example.com/c",
        "https://app.internal/c",
        "https://app.internal./c",
        "https://localhost/c",
        "https://127.0.0.1/c",
        "https://[::1]/c",
        &create_id_of_length(2001),
    ] {
        assert_eq!(DocumentUrl::parse(id).err(), Some(ClientDocumentError::Url), "{id}");
    }
}

#[test]
#[rustfmt::skip]
fn document_must_describe_public_client_with_matching_id() {
    let valid_document = json!({ "client_id": ID, "client_name": "App", "redirect_uris": [CALLBACK] });
    for (members, expected) in [
        (json!({ "logo_uri": 7 }), Ok(create_profile())),
        (json!({ "token_endpoint_auth_method": "none" }), Ok(create_profile())),
        (json!({ "token_endpoint_auth_method": "private_key_jwt", "token_endpoint_auth_methods_supported": ["none"] }), Ok(create_profile())),
        (json!({ "token_endpoint_auth_method": "private_key_jwt" }), Err(NotPublic)),
        (json!({ "client_secret": "word" }), Err(NotPublic)),
        (json!({ "client_id": CALLBACK }), Err(WrongId)),
        (json!({ "client_name": "\u{200B}" }), Err(LabelError::Empty.into())),
        (json!({ "redirect_uris": [] }), Err(RedirectUriError::Size.into())),
        (json!({ "redirect_uris": CALLBACK }), Err(Malformed)),
    ] {
        let mut document = valid_document.clone();
        document.as_object_mut().unwrap().extend(members.as_object().unwrap().clone());
        assert_eq!(parse_document(&document.to_string()), expected, "{members}");
    }
    assert_eq!(parse_document(&format!("\u{FEFF}\r\n{valid_document}\r\n")), Ok(create_profile()));
    assert_eq!(parse_document(&json!([ID, "App", [CALLBACK], null, null, null]).to_string()), Err(Malformed));
    assert!(Malformed.to_string().contains(&format!("over {} KiB", MAX_DOCUMENT_SIZE / 1024)));
}

#[test]
fn only_exact_known_ids_have_fallback_document() {
    let loopback = |path: &str| format!("http://127.0.0.1{path} http://localhost{path}");
    for (id, expected) in [
        (
            "claude.ai/oauth/mcp-oauth-client-metadata",
            Some(("Claude", "https://claude.ai/api/mcp/auth_callback".into())),
        ),
        (
            "claude.ai/oauth/claude-code-client-metadata",
            Some(("Claude Code", loopback("/callback"))),
        ),
        ("chatgpt.com/oauth/codex/client.json", Some(("Codex", loopback("/callback")))),
        (
            "chatgpt.com/oauth/codex/a-b_C0123456/client.json",
            Some(("Codex", loopback("/callback/a-b_C0123456"))),
        ),
        ("claude.ai/oauth/claude-code-client-metadata?a", None),
        ("claude.ai.example.com/oauth/claude-code-client-metadata", None),
        ("chatgpt.com/oauth/codex/short/client.json", None),
        ("chatgpt.com/oauth/codex/a/b_C0123456/client.json", None),
        ("chatgpt.com/oauth/codexa-b_C0123456/client.json", None),
    ] {
        let url = DocumentUrl::parse(&format!("https://{id}")).unwrap();
        let actual = url.get_fallback_document().map(|text| {
            let profile = load_sample_policy().parse_client_document(&url, &text).unwrap();
            (profile.name.unwrap().to_string(), profile.redirect_uris.join(" "))
        });
        assert_eq!(
            actual,
            expected.map(|(name, uris): (&str, String)| (name.into(), uris)),
            "{id}"
        );
    }
}
