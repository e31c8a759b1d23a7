//! The operations that turn an access request into a grant and a credential.

use super::OperationResult;
use crate::args::args;
use crate::response::Response;
use alloc::string::String;
use alloc::vec::Vec;
use doorward_policy::approval::{AccessRequest, Consent, ScopeCoverage, ScopeError};
use doorward_policy::credential::{CredentialKind, Grant, Membership};
use doorward_policy::id::{OrganizationId, ProjectId, UserId};
use doorward_policy::resource::Resource;
use doorward_policy::strict_de::StrictValue;
use doorward_policy::{Policy, Timestamp};

pub fn parse_access_request(policy: &Policy, args: &StrictValue) -> OperationResult {
    args!(args =>
        "kind" as kind: CredentialKind,
        "scopes" as scopes: Vec<String>,
        "audience" as audience: Option<Resource>,
    );
    let mut request = policy.parse_access_request(kind, scopes.iter().map(String::as_str));
    if let Some(resource) = audience {
        request = request.and_then(|request| policy.restrict_audience(request, resource));
    }
    Ok(request
        .map_or_else(reject_scopes, |request| Response::new_success().with_field("ask", &request)))
}

pub fn reject_scopes(error: ScopeError) -> Response {
    let reason = match error {
        ScopeError::Unknown(_) => "unknown_scope",
        ScopeError::Admin(_) => "admin_scope",
        ScopeError::Empty => "no_scope",
        ScopeError::NotOffered => "unoffered",
    };
    Response::new_rejection(reason, &error)
}

pub fn compute_coverage(policy: &Policy, args: &StrictValue) -> OperationResult {
    args!(args => "ask" as request: AccessRequest, "role" as role: String);
    let (is_full, scopes) = match policy.compute_coverage(request.kind, &request.scopes, &role) {
        ScopeCoverage::Full => (true, request.scopes),
        ScopeCoverage::Partial { covered } => (false, policy.scopes.list_names(&covered)),
        ScopeCoverage::Rejected(error) => return Ok(Response::new_rejection(&error, &error)),
    };
    Ok(Response::new_success().with_field("whole", &is_full).with_field("scopes", &scopes))
}

pub fn approve_request(policy: &Policy, args: &StrictValue) -> OperationResult {
    args!(args =>
        "ask" as request: AccessRequest,
        "approver" as approver: UserId,
        "membership" as membership: Membership,
        "organization" as organization: OrganizationId,
        "project" as project: Option<ProjectId>,
        "accept_part" as accept_partial: bool,
    );
    let consent = Consent { approver, membership, organization, project, accept_partial };
    Ok(Response::from_result(policy.approve_request(&request, consent), |grant| {
        Response::new_success().with_field("grant", &grant)
    }))
}

pub fn issue_credential(policy: &Policy, args: &StrictValue) -> OperationResult {
    args!(args =>
        "grant" as grant: Grant,
        "approver" as approver: Option<Membership>,
        "now" as now: Timestamp,
    );
    let issued = policy.issue_credential(grant, approver.as_ref(), now);
    Ok(Response::from_result(issued, |credential| {
        Response::new_success().with_field("credential", &credential)
    }))
}
