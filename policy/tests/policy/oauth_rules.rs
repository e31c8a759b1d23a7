//! Tests client registration, error redirects and resource restrictions.

use crate::scopes::create_credential;
use crate::{EVERY_KEY, load_sample_policy};
use doorward_policy::Policy;
use doorward_policy::client::{self, ClientDocumentError, ClientRegistrationError, DocumentUrl};
use doorward_policy::client::{ClientProfile, ClientRegistrationRequest};
use doorward_policy::credential::{CredentialKind, Grant};
use doorward_policy::id::ClientId;
use doorward_policy::label::{Label, LabelError};
use doorward_policy::pending_authorization::Flow;
use doorward_policy::redirect::RedirectUriError;
use doorward_policy::resource::Resource;

const SITE: &str = "https://app.example.com/cb";

fn split_words(text: &str) -> Vec<String> {
    text.split_whitespace().map(String::from).collect()
}

#[test]
fn registration_requires_code_grant_and_ignores_others() {
    let create_missing_type_error =
        |field, needed| Err(ClientRegistrationError::MissingType { field, needed });
    let registered = || Ok(ClientProfile { name: None, redirect_uris: split_words(SITE) });
    for (grants, responses, expected) in [
        ("", "", registered()),
        ("authorization_code", "code", registered()),
        ("refresh_token authorization_code", "token code", registered()),
        (
            "client_credentials",
            "code",
            create_missing_type_error("grant_types", "authorization_code"),
        ),
        ("", "token", create_missing_type_error("response_types", "code")),
    ] {
        let request = ClientRegistrationRequest {
            name: None,
            redirect_uris: split_words(SITE),
            grant_types: split_words(grants),
            response_types: split_words(responses),
        };
        assert_eq!(load_sample_policy().register_client(&request), expected, "{request:?}");
    }
    assert_eq!(
        load_sample_policy().register_client(&ClientRegistrationRequest::default()),
        Err(ClientRegistrationError::Redirect(RedirectUriError::Size))
    );
}

#[test]
fn blank_client_name_is_treated_as_absent() {
    let (policy, url) =
        (load_sample_policy(), DocumentUrl::parse("https://app.example.com/client").unwrap());
    for (name, expected) in [
        ("", Ok(None)),
        (" \n", Ok(None)),
        (" My  app ", Ok(Some(Label::parse("My app").unwrap()))),
        ("a\0", Err(LabelError::Control)),
    ] {
        assert_eq!(client::parse_client_name(Some(name)), expected);
        let request = ClientRegistrationRequest {
            name: Some(name.into()),
            redirect_uris: split_words(SITE),
            ..ClientRegistrationRequest::default()
        };
        let document = serde_json::json!({ "client_id": url.as_str(), "client_name": name, "redirect_uris": [SITE] });
        let from_document = policy.parse_client_document(&url, &document.to_string());
        let profiles = [policy.register_client(&request).ok(), from_document.ok()];
        let expected = expected.ok();
        assert_eq!(
            profiles.map(|profile| profile.map(|profile| profile.name)),
            [expected.clone(), expected]
        );
    }
}

#[test]
fn only_unpinned_url_client_id_is_fetched() {
    let pin =
        format!("[clients.'https://pinned.example.com/c']\nname = 'P'\nredirect_uris = ['{SITE}']");
    let policy = Policy::from_toml(&format!("{EVERY_KEY}\n{pin}")).unwrap();
    let is_fetched = |id| policy.parse_document_url(id).map(|url| url.is_some());
    assert_eq!(is_fetched("https://other.example.com/c"), Ok(true));
    assert_eq!(is_fetched("https://pinned.example.com/c"), Ok(false));
    assert_eq!(is_fetched("client_1"), Ok(false));
    assert_eq!(is_fetched("http://other.example.com/c"), Err(ClientDocumentError::Url));
}

/// RFC 9111 section 5.2.
#[test]
fn document_max_age_is_clamped() {
    for (cache_control, seconds) in [
        ("", 300),
        ("no-store", 300),
        ("max-age=299", 300),
        ("max-age=-1", 300),
        ("max-age=301", 301),
        ("public, s-maxage=900, max-age=3600", 3600),
        ("Max-Age=\"3600\"", 3600),
        ("max-age=86401", 86_400),
    ] {
        assert_eq!(
            client::parse_freshness_lifetime(cache_control).as_secs(),
            seconds,
            "{cache_control}"
        );
    }
}

#[test]
fn unlisted_client_cannot_start_device_grant() {
    let client = ClientId::new("notes-agent");
    assert_eq!(
        load_sample_policy().create_device_flow(client.clone()),
        Ok(Flow::Device { client })
    );
    let error = load_sample_policy().create_device_flow(ClientId::new("Notes-Agent")).unwrap_err();
    assert!(error.to_string().ends_with("agents.client_ids: notes-agent"), "{error}");
}

/// RFC 9700 section 4.11.2.
#[test]
fn remote_error_redirect_requires_pinned_client_and_session() {
    for (uri, is_local) in [(SITE, false), ("cursor://app/cb", false), ("http://[::1]:1/", true)] {
        let redirect = load_sample_policy().match_redirect(&[uri.into()], uri).unwrap();
        let actual = [(false, false), (false, true), (true, false), (true, true)]
            .map(|(pinned, signed_in)| redirect.allows_error_redirect(pinned, signed_in));
        assert_eq!(actual, [is_local, is_local, is_local, true], "{uri}");
    }
}

#[test]
fn covered_resources_exclude_audience_itself_and_anonymous_doors() {
    let (policy, files) = (load_sample_policy(), "https://files.example.com/v2");
    let doors = "/api /api/a2a /api/mcp /apiary /tools";
    for (audience, expected) in [
        (None, format!("{doors} {files}").as_str()),
        (Some(Resource::Origin), doors),
        (Some(Resource::Api), "/api/a2a /api/mcp"),
        (Some(Resource::Door("/tools".into())), ""),
        (Some(Resource::Listed(files.into())), ""),
    ] {
        assert_eq!(
            policy.list_covered_resources(audience.as_ref()),
            split_words(expected),
            "{audience:?}"
        );
    }
}

#[test]
fn listed_resource_sees_only_shared_scopes() {
    let policy = load_sample_policy();
    let actual = policy.filter_scopes_for_resource(
        &policy.resources[0],
        &split_words("files:read notes:write gone"),
    );
    assert_eq!(actual, ["notes:write"]);
}

#[test]
fn grant_is_restrictable_only_within_its_audience() {
    let resources = [
        Resource::Origin,
        Resource::Api,
        Resource::Door("/api/mcp".into()),
        Resource::Door("/apiary".into()),
        Resource::Listed("https://files.example.com/v2".into()),
    ];
    let grant = create_credential(CredentialKind::CliSession, ["files:read", "notes:read"]).grant;
    let list_restrictable = |audience: Option<&Resource>| {
        let grant = Grant { audience: audience.cloned(), ..grant.clone() };
        resources.each_ref().map(|resource| {
            let restricted = load_sample_policy().restrict_grant(grant.clone(), resource);
            u8::from(restricted.is_ok_and(|grant| grant.audience.as_ref() == Some(resource)))
        })
    };
    assert_eq!(list_restrictable(None), [1; 5]);
    assert_eq!(
        resources.each_ref().map(Some).map(list_restrictable),
        [[1, 1, 1, 1, 0], [0, 1, 1, 0, 0], [0, 0, 1, 0, 0], [0, 0, 0, 1, 0], [0, 0, 0, 0, 1]]
    );
    assert_eq!(
        load_sample_policy().restrict_grant(grant, &resources[4]).unwrap().scopes,
        ["notes:read"]
    );
}

#[test]
fn registration_is_a_burst_after_a_twentieth_of_the_limit() {
    let cases = [(60, 1200), (61, 1200), (1, 1)];
    assert_eq!(
        cases.map(|(count, limit)| client::is_registration_burst(count, limit)),
        [false, true, false]
    );
}
