//! Sign-in with GitHub. It issues no ID token, so the identity comes from its REST API.

use crate::Host;
use crate::oauth_client::{OAuthClientError, fetch_json};
use crate::settings::providers::GITHUB_URL;
use doorward_policy::email::Email;
use doorward_policy::identity::Identity;
use doorward_policy::oauth_client::ServerMetadata;
use doorward_policy::origin::Origin;
use http::header::LINK;
use serde::Deserialize;

/// The scope that grants read access to the user's email addresses.
pub const SCOPE: &str = "user:email";
/// The maximum number of pages of addresses to fetch. A page has 100.
const MAX_PAGES: u32 = 5;

#[derive(Deserialize)]
struct GitHubUser {
    /// Unlike `login`, it is never reassigned to another user.
    id: u64,
    login: String,
    name: Option<String>,
}

#[derive(Deserialize)]
struct GitHubEmail {
    email: String,
    primary: bool,
    verified: bool,
}

/// Returns the fixed endpoints of the GitHub instance at `base_url`.
pub fn build_metadata(base_url: &str) -> ServerMetadata {
    let issuer = format!("{base_url}/login/oauth");
    ServerMetadata {
        authorization_endpoint: format!("{issuer}/authorize"),
        token_endpoint: format!("{issuer}/access_token"),
        issuer,
        ..ServerMetadata::default()
    }
}

/// Fetches the user of `access_token` and their verified addresses.
pub async fn fetch_identity(
    host: &dyn Host,
    base_url: &str,
    access_token: &str,
) -> Result<Identity, OAuthClientError> {
    let (api_url, token) = (get_api_url(base_url), Some(access_token));
    let user: GitHubUser =
        fetch_json(host, &format!("{api_url}/user"), token).await?.deserialize_body()?;
    let mut addresses = Vec::new();
    // The URLs are built here, so that a `Link` header cannot direct the token to another host.
    for page in 1..=MAX_PAGES {
        let url = format!("{api_url}/user/emails?per_page=100&page={page}");
        let response = fetch_json(host, &url, token).await?;
        let entries: Vec<GitHubEmail> = response.deserialize_body()?;
        for entry in entries.into_iter().filter(|entry| entry.verified) {
            let Ok(email) = Email::parse(&entry.email) else { continue };
            addresses.insert(if entry.primary { 0 } else { addresses.len() }, email);
        }
        let mut links = response.headers.get_all(LINK).iter().filter_map(|link| link.to_str().ok());
        if !links.any(|link| link.contains(r#"rel="next""#)) {
            break;
        }
    }
    Ok(Identity {
        provider: base_url.into(),
        subject: user.id.to_string(),
        addresses,
        name: user.name.or(Some(user.login)),
    })
}

/// The API is on the subdomain `api` for GitHub's own hosts, at the root of an emulator on
/// loopback, and under `/api/v3` for GitHub Enterprise Server.
fn get_api_url(base_url: &str) -> String {
    if base_url == GITHUB_URL || base_url.ends_with(".ghe.com") {
        base_url.replacen("://", "://api.", 1)
    } else if Origin::parse(base_url).is_ok_and(|origin| origin.is_loopback()) {
        base_url.into()
    } else {
        format!("{base_url}/api/v3")
    }
}
