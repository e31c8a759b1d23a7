//! The operations that authorize a call.

use super::OperationResult;
use crate::args::args;
use crate::call::Call;
use crate::handles::{HandleTable, HandleValue};
use crate::response::{RequestError, Response};
use alloc::rc::Rc;
use alloc::string::ToString;
use doorward_frame::SharedPreparedCredential;
use doorward_policy::access::{AccessError, AccessQueryRef, PreparedCredential};
use doorward_policy::credential::{Credential, Membership};
use doorward_policy::strict_de::StrictValue;
use doorward_policy::{Policy, Timestamp};

pub fn decide_access(policy: &Policy, args: &StrictValue) -> OperationResult {
    authorize_call(policy, args, true)
}

pub fn check_access(policy: &Policy, args: &StrictValue) -> OperationResult {
    authorize_call(policy, args, false)
}

/// With `describes_access`, a success also has the effective scopes and the project.
fn authorize_call(policy: &Policy, args: &StrictValue, describes_access: bool) -> OperationResult {
    args!(args =>
        "credential" as credential: Credential,
        "approver" as approver: Option<Membership>,
        "call" as call: Call,
        "now" as now: Timestamp,
    );
    let prepared = PreparedCredential::new(policy, credential, approver.as_ref());
    let view = prepared.as_view();
    Ok(Response::from_result(policy.authorize(&view, &call.as_query_ref(), now), |access| {
        let response = Response::new_success();
        if !describes_access {
            return response;
        }
        let scopes = policy.scopes.list_names(&access.compute_effective_scopes());
        response.with_field("scopes", &scopes).with_field("project", access.project)
    }))
}

pub fn prepare_credential(
    handles: &mut HandleTable,
    policy: u64,
    args: &StrictValue,
    weight: usize,
) -> OperationResult {
    let policy = handles.get_policy(policy).ok_or(RequestError::InvalidHandle)?;
    args!(args =>
        "credential" as credential: Credential,
        "approver" as approver: Option<Membership>,
    );
    let prepared = SharedPreparedCredential::new(Rc::clone(policy), credential, approver.as_ref());
    Ok(Response::new_success()
        .with_field("handle", &handles.insert(HandleValue::Prepared(prepared.into()), weight)?))
}

pub fn check_prepared(
    handles: &mut HandleTable,
    prepared: u64,
    args: &StrictValue,
    _: usize,
) -> OperationResult {
    let prepared = handles.get_prepared(prepared).ok_or(RequestError::InvalidHandle)?;
    args!(args => "call" as call: Call, "now" as now: Timestamp);
    let result = prepared.policy().authorize(&prepared.as_view(), &call.as_query_ref(), now);
    Ok(Response::from_result(result, |_| Response::new_success()))
}

pub fn check_jwt_bearer_grant(policy: &Policy, args: &StrictValue) -> OperationResult {
    args!(args =>
        "credential" as credential: Credential,
        "approver" as approver: Option<Membership>,
        "now" as now: Timestamp,
    );
    let prepared = PreparedCredential::new(policy, credential, approver.as_ref());
    let view = prepared.as_view();
    let result = policy.authorize(&view, &AccessQueryRef::JWT_BEARER_GRANT, now);
    Ok(Response::from_result(result, |_| Response::new_success()))
}

/// Returns the reason and message of each access error, in the order of the frame result codes.
pub fn list_denials(args: &StrictValue) -> OperationResult {
    args!(args =>);
    Ok(Response::new_success()
        .with_field("denials", &AccessError::ALL.map(|error| (error, error.to_string()))))
}
