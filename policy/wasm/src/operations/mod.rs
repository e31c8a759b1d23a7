//! The table of operations. Each deserializes its arguments, calls the policy crate and builds a
//! response.

mod access;
mod approval;
mod assertion;
mod budget;
mod door;
mod pending_authorization;

use crate::args::args;
use crate::handles::{HandleTable, HandleValue};
use crate::response::{RequestError, Response};
use Handler::{Stateless, WithHandles, WithPolicy};
use alloc::string::String;
use doorward_policy::Policy;
use doorward_policy::strict_de::StrictValue;

type OperationResult = Result<Response, RequestError>;

/// An operation's function, by the state that it needs. Function pointers prevent inlining, which
/// matters because runtimes compile a function only when it is first called.
enum Handler {
    Stateless(fn(&StrictValue) -> OperationResult),
    WithPolicy(fn(&Policy, &StrictValue) -> OperationResult),
    /// Takes the request's handle, and the request's length as the weight of any value that it
    /// stores.
    WithHandles(fn(&mut HandleTable, u64, &StrictValue, usize) -> OperationResult),
}

static OPERATIONS: [(&str, Handler); 25] = [
    ("load", WithHandles(load_policy)),
    ("free", WithHandles(free_handle)),
    ("prepare", WithHandles(access::prepare_credential)),
    ("check_prepared", WithHandles(access::check_prepared)),
    ("check", WithPolicy(access::check_access)),
    ("decide", WithPolicy(access::decide_access)),
    ("check_intact", WithPolicy(access::check_jwt_bearer_grant)),
    ("denials", Stateless(access::list_denials)),
    ("spend", WithPolicy(budget::charge_budget)),
    ("route", WithPolicy(door::match_route)),
    ("tool", WithPolicy(door::match_tool)),
    ("filter_tools", WithPolicy(door::filter_tools)),
    ("ask", WithPolicy(approval::parse_access_request)),
    ("coverage", WithPolicy(approval::compute_coverage)),
    ("approve", WithPolicy(approval::approve_request)),
    ("issue", WithPolicy(approval::issue_credential)),
    ("start_claim", WithPolicy(pending_authorization::start_authorization)),
    ("preview_claim", Stateless(pending_authorization::preview_request)),
    ("decide_claim", Stateless(pending_authorization::record_decision)),
    ("renew_claim", Stateless(pending_authorization::check_renewal)),
    ("poll_claim", Stateless(pending_authorization::poll_payload)),
    ("consume_claim", Stateless(pending_authorization::consume_payload)),
    ("public_key", Stateless(assertion::get_public_key)),
    ("sign_assertion", Stateless(assertion::sign_assertion)),
    ("verify_assertion", Stateless(assertion::verify_assertion)),
];

/// Runs the operation named `operation`. `length` is the size of the request in bytes.
pub fn run_operation(
    handles: &mut HandleTable,
    operation: &str,
    handle: u64,
    args: &StrictValue,
    length: usize,
) -> OperationResult {
    match OPERATIONS.iter().find(|(name, _)| *name == operation) {
        Some((_, Stateless(handler))) => handler(args),
        Some((_, WithPolicy(handler))) => {
            handler(handles.get_policy(handle).ok_or(RequestError::InvalidHandle)?, args)
        }
        Some((_, WithHandles(handler))) => handler(handles, handle, args, length),
        None => Err(RequestError::from_argument("op", &"is not a known operation")),
    }
}

fn load_policy(
    handles: &mut HandleTable,
    _: u64,
    args: &StrictValue,
    weight: usize,
) -> OperationResult {
    args!(args => "toml" as toml: String);
    let policy =
        Policy::from_toml(&toml).map_err(|error| RequestError::InvalidConfig(error.into()))?;
    Ok(Response::new_success()
        .with_field("handle", &handles.insert(HandleValue::Policy(policy.into()), weight)?))
}

fn free_handle(
    handles: &mut HandleTable,
    handle: u64,
    args: &StrictValue,
    _: usize,
) -> OperationResult {
    args!(args =>);
    handles.free_handle(handle).map(|()| Response::new_success())
}
