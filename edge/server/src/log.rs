//! The log: one JSON entry for each request that is rejected or fails and, with `log.calls`, for
//! each guarded call. docs/operations.md lists the fields.
//!
//! A caller can put a secret anywhere in a request. An entry therefore has the route's pattern in
//! place of the path, and no message that quotes the request.

use crate::error::{ErrorCode, HttpError};
use crate::token::AccessToken;
use crate::{Host, LogLevel, Response};
use doorward_store::Rfc3339Timestamp;
use doorward_store::authorization::{AuthorizeError, AuthorizeInput, Caller};
use http::{HeaderName, HeaderValue};
use serde_json::{Map, Value};
use std::cell::{Cell, OnceCell, RefCell};
use std::fmt::{Display, Write};
use std::ops::Range;
use std::rc::Rc;

const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");
const MAX_FIELD_CHARS: usize = 600;
/// The length of the shortest token that Doorward issues.
const MIN_TOKEN_LENGTH: usize = 50;

/// Collects the fields and the outcome of one request.
pub struct RequestLog {
    host: Rc<dyn Host>,
    logs_calls: bool,
    request_id: OnceCell<String>,
    /// `None` while the request needs no entry.
    level: Cell<Option<LogLevel>>,
    /// The name of each field, and the range of its value in `values`.
    fields: RefCell<Vec<(&'static str, Range<usize>)>>,
    /// One buffer for all values, because most requests set several and write no entry.
    values: RefCell<String>,
}

impl RequestLog {
    /// Creates an empty log. `logs_calls` is the setting `log.calls`.
    pub fn new(host: Rc<dyn Host>, logs_calls: bool) -> Self {
        let fields = RefCell::new(Vec::with_capacity(12));
        let values = RefCell::new(String::with_capacity(256));
        Self {
            host,
            logs_calls,
            request_id: OnceCell::new(),
            level: Cell::new(None),
            fields,
            values,
        }
    }

    /// Sets a field, replacing any earlier value. docs/operations.md lists the few fields whose
    /// value a caller can choose.
    pub fn set_field(&self, name: &'static str, value: impl Display) {
        let mut values = self.values.borrow_mut();
        let start = values.len();
        write!(values, "{value}").ok();
        self.fields.borrow_mut().push((name, start..values.len()));
    }

    /// Records a rejection, unless one is recorded already: the first is the cause, and later ones
    /// only describe the response.
    pub fn record_rejection(&self, error: &str, reason: &dyn Display) {
        if matches!(self.level.get(), None | Some(LogLevel::Info)) {
            self.set_outcome(LogLevel::Warn, error, reason);
        }
    }

    /// Records the ids in `token`. Call it before any storage command, so that a failure's entry
    /// names the organization.
    pub fn record_token(&self, token: &AccessToken) {
        self.set_field("credential", token.credential_id().as_str());
        self.set_field("organization", token.organization_id().as_str());
    }

    /// Records an authorized caller. With `log.calls`, the request then gets an entry.
    pub fn record_caller(&self, caller: &Caller) {
        self.set_field("project", caller.project.id.as_str());
        self.set_field("person", caller.approver.user.id.as_str());
        if self.logs_calls {
            self.set_field("email", caller.approver.user.email.as_str());
            self.level.set(self.level.get().or(Some(LogLevel::Info)));
        }
    }

    /// Records the actual reason, even where the caller is told only that the tool does not exist.
    pub fn record_authorization_error(&self, input: &AuthorizeInput, error: &AuthorizeError) {
        if let Some(scope) = &input.query.scope {
            self.set_field("scope", scope);
        }
        self.record_rejection(ErrorCode::from(error).name(), error);
    }

    /// Records `error` as a rejection or, if its status is 5xx, as a failure.
    pub fn record_error(&self, error: &HttpError) {
        match error.code() {
            // These are normal steps of a flow.
            ErrorCode::AuthorizationPending | ErrorCode::SignInRequired => {}
            code if code.status().is_server_error() => {
                self.set_outcome(LogLevel::Error, code.name(), &error.get_log_reason());
            }
            code => self.record_rejection(code.name(), &error.get_log_reason()),
        }
    }

    /// Writes the entry if `level` is set, and adds `X-Request-Id` to `response` if an id was
    /// generated.
    pub fn finish_request(&self, mut response: Response) -> Response {
        if let Some(level) = self.level.get() {
            self.write_entry(level, Some(response.status().as_u16()));
        }
        if let Some(id) = self.request_id.get().and_then(|id| HeaderValue::from_str(id).ok()) {
            response.headers_mut().entry(REQUEST_ID).or_insert(id);
        }
        response
    }

    /// Writes a separate entry now, for an error that the response's status does not show.
    pub fn log_immediately(&self, code: ErrorCode, reason: &dyn Display) {
        let (previous_level, field_count) = (self.level.get(), self.fields.borrow().len());
        let level = if code.status().is_server_error() { LogLevel::Error } else { LogLevel::Warn };
        self.set_outcome(level, code.name(), reason);
        self.write_entry(level, None);
        self.level.set(previous_level);
        self.fields.borrow_mut().truncate(field_count);
    }

    /// Writes an entry for a response body that was aborted after its status had been sent.
    pub fn log_stream_abort(&self, code: ErrorCode, reason: &dyn Display) {
        self.log_immediately(code, &format_args!("the stream was aborted: {reason}"));
    }

    fn set_outcome(&self, level: LogLevel, error: &str, reason: &dyn Display) {
        self.level.set(Some(level));
        self.set_field("error", error);
        self.set_field("reason", reason);
    }

    /// Returns the request's id, which the first call generates.
    pub fn get_request_id(&self) -> &str {
        self.request_id.get_or_init(|| {
            let mut random = [0; 8];
            self.host.fill_random(&mut random).map(|()| hex::encode(random)).unwrap_or_default()
        })
    }

    fn write_entry(&self, level: LogLevel, status: Option<u16>) {
        let event = match level {
            LogLevel::Info => "call",
            LogLevel::Warn => "refusal",
            LogLevel::Error => "fault",
        };
        let mut line = Map::new();
        let (fields, values) = (self.fields.borrow(), self.values.borrow());
        let fields =
            fields.iter().filter_map(|(name, range)| Some((*name, values.get(range.clone())?)));
        for (name, value) in fields.chain([("event", event), ("requestId", self.get_request_id())])
        {
            let value = format!("{value:.MAX_FIELD_CHARS$}");
            line.insert(
                name.into(),
                if contains_token(&value) { "withheld".into() } else { value.into() },
            );
        }
        line.insert("time".into(), Rfc3339Timestamp(self.host.now()).to_string().into());
        line.extend(status.map(|status| ("status".into(), status.into())));
        self.host.write_log(level, &Value::Object(line).to_string());
    }
}

/// Returns whether `text` appears to contain a token. A rule with `*` matches any tool name, even
/// one in which an agent has put its token by mistake.
fn contains_token(text: &str) -> bool {
    text.split(|c: char| !(c.is_ascii_alphanumeric() || c == '_' || c == '-'))
        .any(|word| word.find("dw_").is_some_and(|start| word.len() - start >= MIN_TOKEN_LENGTH))
}
