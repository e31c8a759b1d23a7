//! Tests the resources, doors, organizations and projects at which a credential is valid.

use crate::load_sample_policy;
use crate::scopes::{create_credential, create_membership};
use doorward_policy::Timestamp;
use doorward_policy::access::{AccessError, AccessQuery, CredentialView};
use doorward_policy::approval::ScopeError;
use doorward_policy::credential::{Credential, CredentialKind};
use doorward_policy::id::{OrganizationId, ProjectId};
use doorward_policy::origin::Origin;
use doorward_policy::resource::Resource;

const LISTED: &str = "https://files.example.com/v2";

fn authorize_as_owner(credential: &Credential, query: AccessQuery) -> Result<String, AccessError> {
    let policy = load_sample_policy();
    let view = CredentialView::new(&policy, credential, Some(&create_membership("owner")));
    Ok(policy.authorize(&view, &query.as_query_ref(), Timestamp::default())?.project.into())
}

fn create_door_query(door: &str) -> AccessQuery {
    AccessQuery { door: Some(door.into()), ..AccessQuery::default() }
}

/// RFC 8707 section 2 and RFC 3986 section 6.2.
#[test]
fn only_equivalent_urls_parse_as_same_resource() {
    let policy = load_sample_policy();
    let issuer = policy.issuer.as_ref().unwrap();
    for (url, expected) in [
        ("https://auth.example.com", Some(Resource::Origin)),
        ("HTTPS://Auth.Example.com:443/", Some(Resource::Origin)),
        ("https://auth.example.com/api/", Some(Resource::Api)),
        ("https://auth.example.com/api/mcp", Some(Resource::Door("/api/mcp".into()))),
        ("https://FILES.example.com/v2/", Some(Resource::Listed(LISTED.into()))),
        ("https://files.example.com", None),
        ("https://files.example.com/v2/more", None),
        ("https://auth.example.com/API", None),
        ("https://auth.example.com/api/notes", None),
        ("https://auth.example.com/api#top", None),
        ("https://auth.example.com/api?a=1", Some(Resource::Api)),
        ("https://auth.example.com/api/mcp/?a=/b/", Some(Resource::Door("/api/mcp".into()))),
        ("https://files.example.com/v2?", Some(Resource::Listed(LISTED.into()))),
        ("https://auth.example.com/api?a=1#top", None),
        ("https://auth.example.com/api?a=1 https://auth.example.com", None),
        ("http://files.example.com/v2", None),
        ("https://auth.example.com:8443", None),
        ("https://auth.example.com.example.org", None),
        ("http://auth.example.com", None),
        ("/api", None),
    ] {
        assert_eq!(policy.parse_resource(issuer, url), expected, "{url}");
        assert_eq!(
            expected
                .as_ref()
                .and_then(|resource| policy.parse_resource(issuer, &resource.to_url(issuer))),
            expected
        );
    }
}

#[test]
fn door_outside_audience_is_denied() {
    let doors = ["/api", "/api/mcp", "/api/mcp/docs", "/apiary", "/tools", "/missing"];
    for (audience, allowed_doors) in [
        (None, &doors[..5]),
        (Some(Resource::Origin), &doors[..5]),
        (Some(Resource::Api), &doors[..3]),
        (Some(Resource::Door("/api/mcp".into())), &doors[1..2]),
        (Some(Resource::Listed(LISTED.into())), &[]),
    ] {
        let mut token = create_credential(CredentialKind::OauthClient, ["notes:read"]);
        token.grant.audience = audience;
        for door in doors {
            let expected = (!allowed_doors.contains(&door)).then_some(AccessError::WrongAudience);
            assert_eq!(
                authorize_as_owner(&token, create_door_query(door)).err(),
                expected,
                "{:?} at {door}",
                token.grant.audience
            );
        }
    }
}

#[test]
fn door_denies_unlisted_organization() {
    let mut token = create_credential(CredentialKind::ApiKey, ["notes:read"]);
    token.grant.organization = OrganizationId::new("org_b");
    assert_eq!(
        authorize_as_owner(&token, create_door_query("/tools")),
        Err(AccessError::OrganizationNotServed)
    );
    assert!(authorize_as_owner(&token, create_door_query("/api")).is_ok());
}

#[test]
fn another_project_or_organization_is_not_found() {
    for (bound, organization, project, expected) in [
        (None, None, None, Some("default")),
        (None, Some("org_a"), Some("web"), Some("web")),
        (Some("web"), None, None, Some("web")),
        (Some("web"), None, Some("web"), Some("web")),
        (Some("web"), None, Some("default"), None),
        (Some("web"), None, Some("Web"), None),
        (Some("web"), Some("org_b"), Some("web"), None),
        (None, Some("org_b"), None, None),
    ] {
        let mut token = create_credential(CredentialKind::ApiKey, ["notes:read"]);
        token.grant.project = bound.map(ProjectId::new);
        let query = AccessQuery {
            organization: organization.map(Into::into),
            project: project.map(Into::into),
            ..AccessQuery::default()
        };
        assert_eq!(
            authorize_as_owner(&token, query),
            expected.map(String::from).ok_or(AccessError::NotFound)
        );
    }
}

#[test]
fn resource_offers_own_scopes_without_admin_scopes() {
    for (resource, offered) in [
        (Resource::Origin, "agent:execute agent:read files:read notes:read notes:write"),
        (Resource::Api, "files:read notes:read notes:write"),
        (Resource::Door("/api/a2a".into()), "agent:execute agent:read"),
        (Resource::Door("/tools".into()), "files:read notes:read notes:write"),
        (Resource::Listed(LISTED.into()), "notes:read notes:write"),
    ] {
        assert_eq!(load_sample_policy().list_offered_scopes(&resource).join(" "), offered);
    }
}

#[test]
fn only_issuer_listed_and_loopback_origins_are_trusted() {
    let policy = load_sample_policy();
    let is_trusted = |origin| policy.is_trusted_origin(policy.issuer.as_ref().unwrap(), origin);
    for origin in ["https://auth.example.com", "https://app.example.com", "http://localhost:6274"] {
        assert!(is_trusted(origin), "{origin}");
    }
    for origin in [
        "null",
        "",
        "https://example.com",
        "http://app.example.com",
        "https://localhost.example.com",
    ] {
        assert!(!is_trusted(origin), "{origin}");
    }
}

#[test]
fn listed_resource_request_is_restricted_to_its_scopes() {
    let policy = load_sample_policy();
    let restrict_audience = |names: &str, resource: &Resource| {
        let request =
            policy.parse_access_request(CredentialKind::OauthClient, names.split(' ')).unwrap();
        policy
            .restrict_audience(request, resource.clone())
            .map(|request| (request.scopes.join(" "), request.audience))
    };
    let listed = Resource::Listed(LISTED.into());
    for (resource, scopes) in [(&listed, "notes:read"), (&Resource::Api, "files:read notes:read")] {
        let expected = (scopes.into(), Some(resource.clone()));
        assert_eq!(restrict_audience("files:read notes:read", resource), Ok(expected));
    }
    assert_eq!(restrict_audience("files:read", &listed), Err(ScopeError::NotOffered));
}

#[test]
fn listed_resource_and_own_api_require_matching_audience() {
    let service = &load_sample_policy().resources[0];
    assert!(service.accepts_audience(None));
    for (audience, listed, own) in [
        (Resource::Origin, false, true),
        (Resource::Api, false, true),
        (Resource::Door("/api/mcp".into()), false, false),
        (Resource::Listed(LISTED.into()), true, false),
        (Resource::Listed("https://other.example.com".into()), false, false),
    ] {
        let actual = (service.accepts_audience(Some(&audience)), audience.covers_own_api());
        assert_eq!(actual, (listed, own), "{audience:?}");
    }
}

#[test]
fn api_path_is_resource_even_without_door() {
    assert_eq!(Resource::from_door(load_sample_policy().get_door("/api").unwrap()), Resource::Api);
    let policy_without_doors = doorward_policy::Policy::from_toml("[roles.owner]").unwrap();
    assert_eq!(policy_without_doors.find_resource_by_path("/api/"), Some(Resource::Api));
}

#[test]
fn origin_is_canonical_and_reports_https_and_loopback() {
    for (text, canonical, https, loopback) in [
        (" HTTPS://Example.com:443/ ", "https://example.com", true, false),
        ("http://127.0.0.1:8787", "http://127.0.0.1:8787", false, true),
    ] {
        let origin = Origin::parse(text).unwrap();
        let actual = (origin.as_str(), origin.is_https(), origin.is_loopback());
        assert_eq!(actual, (canonical, https, loopback));
    }
}

#[test]
fn organization_id_differing_in_one_byte_is_denied() {
    let (policy, mut token) =
        (load_sample_policy(), create_credential(CredentialKind::ApiKey, ["notes:read"]));
    for length in 1..=28 {
        let own = "a".repeat(length);
        token.grant.organization = OrganizationId::new(&own);
        let is_authorized = |requested: String| {
            let query = AccessQuery { organization: Some(requested), ..AccessQuery::default() };
            let view = CredentialView::new(&policy, &token, Some(&create_membership("owner")));
            policy.authorize(&view, &query.as_query_ref(), Timestamp::default()).is_ok()
        };
        assert!(is_authorized(own.clone()) && !is_authorized(format!("{own}a")));
        for index in 0..length {
            assert!(
                !is_authorized("a".repeat(index) + "b" + &"a".repeat(length - index - 1)),
                "{index}"
            );
        }
    }
}
