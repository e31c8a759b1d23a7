//! Defines the authorization rule of each route that the CLI uses.

use crate::api::guard::{RouteAccess, RouteRule};
use crate::error::{ErrorCode, HttpError};
use doorward_policy::budget::LimitKind;
use doorward_policy::repository_link::LINK_SCOPE;
use doorward_store::authorization::Caller;

/// Requires any credential that is valid for the project in the path.
pub struct LinkReadAccess;

/// Requires a `cli_session` with the `repo:link` scope.
pub struct LinkWriteAccess;

/// Requires the `repo:link` scope on a credential of any kind, so that CI can use an API key.
pub struct PolicyTestAccess;

impl RouteAccess for LinkReadAccess {
    const RULE: RouteRule = RouteRule::new(None, Some(LimitKind::Read));
}

impl RouteAccess for LinkWriteAccess {
    const RULE: RouteRule = RouteRule::Credential {
        scope: Some(LINK_SCOPE),
        cost: Some(LimitKind::Write),
        check_kind: Some(check_can_link),
    };
}

impl RouteAccess for PolicyTestAccess {
    const RULE: RouteRule = RouteRule::new(Some(LINK_SCOPE), Some(LimitKind::Read));
}

fn check_can_link(caller: &Caller) -> Result<(), HttpError> {
    let kind = caller.credential.grant.kind;
    if !kind.can_link_repositories() {
        let message = format!(
            "this operation requires a cli_session from `doorward login`, but the credential's kind is {}",
            kind.as_str()
        );
        return Err(HttpError::new(ErrorCode::Forbidden, message));
    }
    Ok(())
}
