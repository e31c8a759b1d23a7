//! Tests the authorization of calls that do not pass through a door.

use crate::load_sample_policy;
use crate::scopes::{authorize_query, create_credential, create_membership};
use doorward_policy::Timestamp;
use doorward_policy::access::{AccessError, AccessQuery, AccessQueryRef, Endpoint};
use doorward_policy::credential::{Credential, CredentialKind};
use doorward_policy::resource::Resource;

const LISTED: &str = "https://files.example.com/v2";

fn authorize_as_owner(
    credential: &Credential,
    query: AccessQueryRef,
) -> Result<Vec<String>, AccessError> {
    let approver = create_membership("owner");
    authorize_query(&load_sample_policy(), credential, Some(&approver), query, Timestamp::default())
}

#[test]
fn own_api_and_introspection_check_audience() {
    let to_option = |text: &str| Some(text.to_owned());
    let queries = [
        (AccessQuery::default(), None),
        (AccessQuery { scope: to_option("notes:read"), ..AccessQuery::default() }, None),
        (AccessQuery { project: to_option("web"), ..AccessQuery::default() }, None),
        (
            AccessQuery {
                door: to_option("/tools"),
                scope: to_option("notes:read"),
                ..AccessQuery::default()
            },
            None,
        ),
        (AccessQuery { project: to_option("web"), ..AccessQuery::default() }, Some(LISTED)),
        (AccessQuery::default(), Some("https://unlisted.example.com")),
    ];
    for (audience, expected) in [
        (None, "yes yes yes yes yes no"),
        (Some(Resource::Origin), "yes yes yes yes no no"),
        (Some(Resource::Api), "yes yes yes no no no"),
        (Some(Resource::Door("/tools".into())), "yes no no yes no no"),
        (Some(Resource::Listed(LISTED.into())), "yes no no no yes no"),
    ] {
        let mut credential = create_credential(CredentialKind::OauthClient, ["notes:read"]);
        credential.grant.audience = audience;
        let actual = queries.each_ref().map(|(query, resource_url)| {
            match authorize_as_owner(&credential, query.as_server_query(*resource_url)) {
                Ok(_) => "yes",
                Err(AccessError::WrongAudience) => "no",
                Err(_) => "other",
            }
        });
        assert_eq!(actual.join(" "), expected, "{:?}", credential.grant.audience);
    }
}

#[test]
fn only_cli_session_can_link_repositories() {
    let allowed_kinds = CredentialKind::ALL.into_iter().filter(|kind| kind.can_link_repositories());
    assert_eq!(Vec::from_iter(allowed_kinds), [CredentialKind::CliSession]);
}

#[test]
fn max_expiry_shortens_but_never_extends_credential() {
    let expiries = [1_000_000, 3_000_000].map(|max_expiry| {
        create_credential(CredentialKind::ApiKey, ["notes:read"])
            .with_max_expiry(Timestamp::from_seconds(max_expiry))
            .expires_at
    });
    assert_eq!(expiries, [1_000_000, 2_000_000].map(Timestamp::from_seconds));
}

#[test]
fn query_without_door_denies_single_resource_credential() {
    for (audience, door, expected) in [
        (None, None, Ok(())),
        (Some(Resource::Origin), None, Ok(())),
        (Some(Resource::Api), None, Ok(())),
        (Some(Resource::Door("/tools".into())), None, Err(AccessError::WrongAudience)),
        (Some(Resource::Listed(LISTED.into())), None, Err(AccessError::WrongAudience)),
        (Some(Resource::Listed(LISTED.into())), Some(LISTED), Ok(())),
        (None, Some(LISTED), Ok(())),
        (Some(Resource::Origin), Some(LISTED), Err(AccessError::WrongAudience)),
        (None, Some("https://unlisted.example.com"), Err(AccessError::WrongAudience)),
    ] {
        let mut credential = create_credential(CredentialKind::OauthClient, ["notes:read"]);
        credential.grant.audience = audience.clone();
        for scope in [None, Some("notes:read".into())] {
            let query =
                AccessQuery { door: door.map(String::from), scope, ..AccessQuery::default() };
            let decision = authorize_as_owner(&credential, query.as_query_ref());
            assert_eq!(decision.map(drop), expected, "{audience:?} at {door:?}");
        }
    }
}

#[test]
fn listed_resource_accepts_only_its_own_scopes() {
    let credential = create_credential(CredentialKind::ApiKey, ["notes:read", "files:read"]);
    let authorize_scope = |scope: &str| {
        let query = AccessQuery {
            door: Some(LISTED.into()),
            scope: Some(scope.into()),
            ..AccessQuery::default()
        };
        authorize_as_owner(&credential, query.as_query_ref())
    };
    assert_eq!(authorize_scope("notes:read"), Ok(vec!["notes:read".into()]));
    assert_eq!(authorize_scope("files:read"), Err(AccessError::ScopeNotGranted));
}

#[test]
fn own_api_and_introspection_report_wrong_audience_last() {
    let mut credential = create_credential(CredentialKind::OauthClient, ["notes:read"]);
    credential.grant.audience = Some(Resource::Door("/tools".into()));
    for (endpoint, expected) in [
        (Endpoint::Resource("/api"), [AccessError::WrongAudience; 2]),
        (Endpoint::Unspecified, [AccessError::WrongAudience; 2]),
        (Endpoint::OwnApi, [AccessError::NotFound, AccessError::ScopeNotGranted]),
        (Endpoint::Introspection(LISTED), [AccessError::NotFound, AccessError::ScopeNotGranted]),
    ] {
        let errors = [Some("org_b"), None].map(|organization| {
            let query = AccessQueryRef {
                endpoint,
                scope: Some("notes:write"),
                organization,
                project: None,
            };
            authorize_as_owner(&credential, query).unwrap_err()
        });
        assert_eq!(errors, expected, "{endpoint:?}");
    }
}

#[test]
fn jwt_bearer_grant_accepts_any_audience() {
    let mut credential = create_credential(CredentialKind::ServiceAuth, ["notes:read"]);
    for audience in [Resource::Door("/tools".into()), Resource::Listed(LISTED.into())] {
        credential.grant.audience = Some(audience);
        assert!(authorize_as_owner(&credential, AccessQueryRef::JWT_BEARER_GRANT).is_ok());
    }
}
