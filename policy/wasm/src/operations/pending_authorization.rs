//! The transitions of a pending authorization, which the API calls a claim. An operation that can
//! modify the authorization returns it on both success and rejection.

use super::{OperationResult, approval};
use crate::args::args;
use crate::response::{RequestError, Response};
use alloc::string::String;
use alloc::vec::Vec;
use doorward_policy::email::Email;
use doorward_policy::id::AttemptId;
use doorward_policy::label::Label;
use doorward_policy::pending_authorization::{self, Flow, PendingRequest, PollError};
use doorward_policy::strict_de::StrictValue;
use doorward_policy::{Policy, Timestamp};

/// The payload, which the API calls a parcel, is an opaque string of the host's.
type HostAuthorization = pending_authorization::PendingAuthorization<String>;

pub fn start_authorization(policy: &Policy, args: &StrictValue) -> OperationResult {
    args!(args =>
        "source" as flow: Flow,
        "scopes" as scopes: Vec<String>,
        "client_name" as client_name: Option<String>,
        "login_hint" as login_hint: Option<String>,
        "now" as now: Timestamp,
    );
    if login_hint.is_some() != flow.requires_login_hint() {
        let problem = "must be an address for service_auth, and null for any other source";
        return Err(RequestError::from_argument("login_hint", &problem));
    }
    let login_hint = login_hint.map(|text| parse_email("login_hint", &text)).transpose()?;
    let client_name = client_name.as_deref().map(Label::parse).transpose();
    let client_name =
        client_name.map_err(|error| RequestError::from_argument("client_name", &error))?;
    let request =
        policy.parse_access_request(flow.get_credential_kind(), scopes.iter().map(String::as_str));
    Ok(request.map_or_else(approval::reject_scopes, |request| {
        let authorization = HostAuthorization::new(
            PendingRequest { flow, access: request, client_name, login_hint },
            now,
        );
        Response::new_success()
            .with_field("claim", &authorization)
            .with_field("interval", &pending_authorization::INTERVAL_SECONDS)
    }))
}

pub fn preview_request(args: &StrictValue) -> OperationResult {
    args!(args =>
        "claim" as authorization: HostAuthorization,
        "person" as user_email: String,
        "now" as now: Timestamp,
    );
    let request = authorization.preview_request(&parse_email("person", &user_email)?, now);
    Ok(Response::from_result(request, |request| {
        Response::new_success().with_field("petition", request)
    }))
}

pub fn check_renewal(args: &StrictValue) -> OperationResult {
    args!(args =>
        "claim" as authorization: HostAuthorization,
        "person" as user_email: String,
        "now" as now: Timestamp,
    );
    let interval = authorization.check_renewal(&parse_email("person", &user_email)?, now);
    Ok(Response::from_result(interval, |interval| {
        Response::new_success().with_field("interval", &interval)
    }))
}

pub fn record_decision(args: &StrictValue) -> OperationResult {
    args!(args =>
        "claim" as authorization: HostAuthorization,
        "person" as user_email: String,
        "parcel" as payload: Option<String>,
        "now" as now: Timestamp,
    );
    let mut authorization = authorization;
    let decided = authorization.record_decision(&parse_email("person", &user_email)?, payload, now);
    Ok(Response::from_result(decided, |()| Response::new_success())
        .with_field("claim", &authorization))
}

pub fn poll_payload(args: &StrictValue) -> OperationResult {
    args!(args =>
        "claim" as authorization: HostAuthorization,
        "source" as flow: Flow,
        "now" as now: Timestamp,
    );
    let mut authorization = authorization;
    let polled = authorization.poll_payload(&flow, now);
    Ok(polled
        .map_or_else(reject_poll, |payload| Response::new_success().with_field("parcel", payload))
        .with_field("claim", &authorization))
}

pub fn consume_payload(args: &StrictValue) -> OperationResult {
    args!(args =>
        "claim" as authorization: HostAuthorization,
        "source" as flow: Flow,
        "attempt" as attempt: AttemptId,
        "now" as now: Timestamp,
    );
    let mut authorization = authorization;
    let consumed = authorization.consume_payload(&flow, &attempt, now);
    Ok(consumed
        .map_or_else(reject_poll, |payload| Response::new_success().with_field("parcel", &payload))
        .with_field("claim", &authorization))
}

fn reject_poll(error: PollError) -> Response {
    match error {
        PollError::Pending { interval } => {
            Response::new_rejection("pending", &error).with_field("interval", &interval)
        }
        PollError::SlowDown { interval } => {
            Response::new_rejection("slow_down", &error).with_field("interval", &interval)
        }
        _ => Response::new_rejection(&error, &error),
    }
}

fn parse_email(key: &str, text: &str) -> Result<Email, RequestError> {
    Email::parse(text).map_err(|error| RequestError::from_argument(key, &error))
}
