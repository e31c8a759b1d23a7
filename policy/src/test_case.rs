//! Policy test cases, which evaluate a call for a hypothetical credential and approver role.

use crate::access::{AccessError, AccessQuery, CredentialView};
use crate::config::Policy;
use crate::credential::{Credential, CredentialKind, Grant, Membership};
use crate::door::a2a::Operation;
use crate::door::{
    CALL_TOOL, Door, McpRules, Protocol, Requirement, Rule, Target, check_query_names,
};
use crate::id::{MembershipId, OrganizationId, ProjectId, UserId};
use crate::time::Timestamp;
use alloc::string::String;
use alloc::vec::Vec;
use serde::Deserialize;

/// A hypothetical call. It sets exactly one of: `scope`, `route`, `door` with `tool`, or `door`
/// with `method`.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TestCase {
    /// The approver's role.
    pub role: String,
    /// The granted scopes. The default is every scope of `role`.
    pub scopes: Option<Vec<String>>,
    /// The kind of credential. The default is `oauth_client`.
    pub kind: Option<CredentialKind>,
    /// The project to which the credential is restricted. The default is every project.
    pub project: Option<ProjectId>,
    /// A scope to check without a door.
    pub scope: Option<String>,
    /// An HTTP method and a full path, as in `GET /api/evals`.
    pub route: Option<String>,
    /// The path of an MCP or A2A door.
    pub door: Option<String>,
    /// The MCP tool to call at `door`.
    pub tool: Option<String>,
    /// The JSON-RPC method to call at `door`.
    pub method: Option<String>,
}

/// Why a [`TestCase`] cannot be evaluated. It is distinct from a denial, so that a misspelled name
/// cannot satisfy an expected denial.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum TestCaseError {
    /// The policy does not define this role.
    #[error("there is no role '{0}'")]
    UnknownRole(String),
    /// The policy does not define this scope.
    #[error("there is no scope '{0}'")]
    UnknownScope(String),
    /// The policy has no MCP or A2A door at this path.
    #[error("there is no MCP or A2A door at '{0}'")]
    UnknownDoor(String),
    /// The case does not describe exactly one call.
    #[error(
        "name one call: a scope, a route like 'GET /api/evals', or a door with a tool or a method"
    )]
    InvalidTarget,
    /// The route is at a path that the server handles itself.
    #[error("the path is one of Doorward's own, so no rule applies to it")]
    ReservedPath,
}

/// The result of a [`TestCase`].
#[derive(Debug, PartialEq, Eq)]
pub enum TestDecision {
    /// The call is allowed. The value is the scope that it required, if any.
    Allowed(Option<String>),
    /// The call requires this scope and is denied for this reason.
    Denied(String, AccessError),
    /// No rule allows the call.
    NoRule,
}

impl Policy {
    /// Evaluates `case` for an active credential in `organization`.
    pub fn evaluate_test_case(
        &self,
        case: &TestCase,
        organization: &OrganizationId,
    ) -> Result<TestDecision, TestCaseError> {
        let role = self
            .get_role(&case.role)
            .ok_or_else(|| TestCaseError::UnknownRole(case.role.clone()))?;
        if let Some(unknown) = case
            .scopes
            .iter()
            .flatten()
            .chain(&case.scope)
            .find(|name| self.scopes.find_index(name).is_none())
        {
            return Err(TestCaseError::UnknownScope(unknown.clone()));
        }
        let Some(query) = self.build_test_query(case)? else { return Ok(TestDecision::NoRule) };
        let granted = case.scopes.as_ref().map_or(role.max_scopes.clone(), |names| {
            self.scopes.expand_implied(self.scopes.build_set(names))
        });
        let membership = Membership { id: MembershipId::new(""), role: case.role.clone() };
        let grant = Grant {
            kind: case.kind.unwrap_or(CredentialKind::OauthClient),
            organization: organization.clone(),
            approver: UserId::new(""),
            membership: membership.id.clone(),
            project: case.project.clone(),
            scopes: self.scopes.list_names(&granted),
            audience: None,
        };
        let credential =
            Credential { grant, expires_at: Timestamp::from_millis(1), revoked: false };
        let view = CredentialView::new(self, &credential, Some(&membership));
        let error = self.authorize(&view, &query.as_query_ref(), Timestamp::default()).err();
        Ok(match error {
            None => TestDecision::Allowed(query.scope),
            // The grant has every scope of the role, so the role is the cause of the denial.
            Some(AccessError::ScopeNotGranted) if case.scopes.is_none() => {
                TestDecision::Denied(query.scope.unwrap_or_default(), AccessError::AboveRole)
            }
            Some(error) => TestDecision::Denied(query.scope.unwrap_or_default(), error),
        })
    }

    /// Returns the query that `case` describes, or `None` if no rule allows the call.
    fn build_test_query(&self, case: &TestCase) -> Result<Option<AccessQuery>, TestCaseError> {
        let build_query = |door: &Door, rule: Option<&Rule>| AccessQuery {
            door: Some(door.path.clone()),
            scope: rule.map(|rule| rule.scope.clone()),
            ..AccessQuery::default()
        };
        let (path, method) = match (&case.scope, &case.route, &case.door, &case.tool, &case.method)
        {
            (Some(_), None, None, None, None) => {
                return Ok(Some(AccessQuery {
                    scope: case.scope.clone(),
                    ..AccessQuery::default()
                }));
            }
            (None, Some(route), None, None, None) => {
                let (method, target) =
                    route.trim().split_once(' ').ok_or(TestCaseError::InvalidTarget)?;
                let find_route_query = || {
                    let (path, query) =
                        target.trim().split_once('?').unwrap_or((target.trim(), ""));
                    let (door, rest) = self.match_door(path)?;
                    let (Protocol::Http(routes), Target::Upstream(upstream)) =
                        (&door.protocol, &door.target)
                    else {
                        return None;
                    };
                    check_query_names(query, &upstream.query).ok()?;
                    let route_match = routes.find_route(method, rest).ok()??;
                    Some(AccessQuery {
                        organization: route_match.organization,
                        project: route_match.project,
                        ..build_query(door, Some(route_match.rule))
                    })
                };
                return Ok(find_route_query());
            }
            (None, None, Some(path), Some(_), None) => (path, CALL_TOOL),
            (None, None, Some(path), None, Some(method)) => (path, method.as_str()),
            _ => return Err(TestCaseError::InvalidTarget),
        };
        let door = self.get_door(path).ok_or_else(|| TestCaseError::UnknownDoor(path.clone()))?;
        Ok(match &door.protocol {
            Protocol::Http(_) => return Err(TestCaseError::UnknownDoor(path.clone())),
            Protocol::A2a => Operation::from_method(method)
                .map(|(operation, _)| build_query(door, Some(&operation.get_rule()))),
            Protocol::Mcp(mcp) => match get_mcp_requirement(mcp, method, case.tool.as_deref()) {
                Requirement::Credential(_) => Some(build_query(door, None)),
                Requirement::Rule(rule) => Some(build_query(door, Some(rule))),
                Requirement::Denied => None,
            },
        })
    }
}

/// The server sends `roots/list`, so a case with that method tests whether the client may respond
/// to it.
fn get_mcp_requirement<'a>(mcp: &'a McpRules, method: &str, tool: Option<&str>) -> Requirement<'a> {
    match method {
        "roots/list" if !mcp.is_anonymous => mcp.methods.get_roots_requirement(),
        _ => mcp.get_requirement(method, tool),
    }
}
