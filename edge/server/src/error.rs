//! The error type of every handler, and its codes.

use crate::{InternalError, Response};
use doorward_policy::access::AccessError;
use doorward_policy::budget::RateLimitError;
use doorward_store::authorization::AuthorizeError;
use doorward_store::member_command::DomainError;
use http::header::{ALLOW, RETRY_AFTER};
use http::{HeaderName, HeaderValue, StatusCode};
use std::fmt::Display;

/// A message may quote the request, so it is truncated to this length.
const MAX_MESSAGE_CHARS: usize = 1000;

macro_rules! codes {
    ($($code:ident $status:ident $name:literal)*) => {
        /// The code of an error response, which also determines its status.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum ErrorCode { $($code),* }

        /// The serialized name of every error code, for the snapshot tests.
        #[cfg(feature = "reflection")]
        pub const ERROR_CODE_NAMES: &[&str] = &[$($name),*];

        impl ErrorCode {
            /// Returns the HTTP status.
            pub const fn status(self) -> StatusCode {
                match self { $(Self::$code => StatusCode::$status),* }
            }

            /// Returns the code's name in OAuth errors and in the log.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$code => $name),* }
            }
        }
    };
}

codes! {
    // RFC 6749, RFC 7591, RFC 8628 and RFC 8707
    InvalidRequest          BAD_REQUEST            "invalid_request"
    InvalidClient           BAD_REQUEST            "invalid_client"
    UnknownResource         UNAUTHORIZED           "invalid_client"
    InvalidGrant            BAD_REQUEST            "invalid_grant"
    InvalidScope            BAD_REQUEST            "invalid_scope"
    InvalidTarget           BAD_REQUEST            "invalid_target"
    InvalidRedirectUri      BAD_REQUEST            "invalid_redirect_uri"
    InvalidClientMetadata   BAD_REQUEST            "invalid_client_metadata"
    UnsupportedGrantType    BAD_REQUEST            "unsupported_grant_type"
    UnsupportedResponseType BAD_REQUEST            "unsupported_response_type"
    AuthorizationPending    BAD_REQUEST            "authorization_pending"
    SlowDown                BAD_REQUEST            "slow_down"
    AccessDenied            BAD_REQUEST            "access_denied"
    ExpiredToken            BAD_REQUEST            "expired_token"
    // service_auth
    InvalidLoginHint        BAD_REQUEST            "invalid_login_hint"
    AnonymousNotEnabled     BAD_REQUEST            "anonymous_not_enabled"
    IssuerNotEnabled        BAD_REQUEST            "issuer_not_enabled"
    InvalidClaimToken       UNAUTHORIZED           "invalid_claim_token"
    ClaimedOrInFlight       CONFLICT               "claimed_or_in_flight"
    ClaimExpired            GONE                   "claim_expired"
    // Any endpoint
    SignInRequired          SEE_OTHER              "sign_in_first"
    Unauthorized            UNAUTHORIZED           "unauthorized"
    Forbidden               FORBIDDEN              "forbidden"
    NotFound                NOT_FOUND              "not_found"
    MethodNotAllowed        METHOD_NOT_ALLOWED     "method_not_allowed"
    Conflict                CONFLICT               "conflict"
    Consumed                CONFLICT               "consumed"
    Expired                 GONE                   "expired"
    TooLarge                PAYLOAD_TOO_LARGE      "payload_too_large"
    UriTooLong              URI_TOO_LONG           "uri_too_long"
    HeadersTooLarge         REQUEST_HEADER_FIELDS_TOO_LARGE "headers_too_large"
    RateLimited             TOO_MANY_REQUESTS      "rate_limited"
    Misconfigured           INTERNAL_SERVER_ERROR  "misconfigured"
    BadGateway              BAD_GATEWAY            "bad_gateway"
    Unavailable             SERVICE_UNAVAILABLE    "temporarily_unavailable"
    GatewayTimeout          GATEWAY_TIMEOUT        "gateway_timeout"
}

/// An error response that has not been rendered yet. It is boxed, because nearly every function's
/// result can hold one.
#[derive(Debug)]
pub struct HttpError(Box<ErrorDetails>);

#[derive(Debug)]
struct ErrorDetails {
    code: ErrorCode,
    /// The cause, for the caller.
    message: String,
    /// The cause, for the log only.
    log_reason: Option<String>,
    headers: Vec<(HeaderName, String)>,
    /// The polling interval that the client must use from now on, in seconds.
    interval: Option<u32>,
}

impl HttpError {
    /// Creates an error whose response contains `message`.
    pub fn new(code: ErrorCode, message: impl Display) -> Self {
        Self::from_message(code, &message)
    }

    /// This is not generic, so that all callers of [`Self::new`] share one copy of it.
    fn from_message(code: ErrorCode, message: &dyn Display) -> Self {
        let mut message = message.to_string();
        message.truncate(
            message.char_indices().nth(MAX_MESSAGE_CHARS).map_or(usize::MAX, |(end, _)| end),
        );
        Self(Box::new(ErrorDetails {
            code,
            message,
            log_reason: None,
            headers: Vec::new(),
            interval: None,
        }))
    }

    /// Returns the error code.
    pub fn code(&self) -> ErrorCode {
        self.0.code
    }

    /// Replaces the code `from` with `to`, for an endpoint whose specification has another name for
    /// it.
    pub fn replace_code(mut self, from: ErrorCode, to: ErrorCode) -> Self {
        if self.0.code == from {
            self.0.code = to;
        }
        self
    }

    /// Creates a 429 error with `Retry-After` and the `RateLimit-*` headers.
    pub fn rate_limited(
        reason: &str,
        RateLimitError { limit, retry_after }: RateLimitError,
    ) -> Self {
        Self::new(ErrorCode::RateLimited, format!("{reason}; try again in {retry_after} seconds"))
            .with_header(RETRY_AFTER, retry_after)
            .with_header(HeaderName::from_static("ratelimit-limit"), limit)
            .with_header(HeaderName::from_static("ratelimit-remaining"), 0)
            .with_header(HeaderName::from_static("ratelimit-reset"), retry_after)
    }

    /// Adds a header to the response.
    pub fn with_header(mut self, name: HeaderName, value: impl Display) -> Self {
        self.0.headers.push((name, value.to_string()));
        self
    }

    /// Sets the reason to log in place of the message. `detail` must not quote the request.
    pub fn with_log_reason(mut self, detail: impl Display) -> Self {
        self.0.log_reason = Some(detail.to_string());
        self
    }

    /// Sets the new interval of a client that polls too fast (RFC 8628 section 3.5).
    pub fn with_poll_interval(mut self, seconds: u32) -> Self {
        self.0.interval = Some(seconds);
        self.with_header(RETRY_AFTER, seconds)
    }

    /// Returns the message for the caller.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// Returns the reason to log. A code whose message may quote the request gets a fixed text.
    pub fn get_log_reason(&self) -> &str {
        use ErrorCode::*;
        self.0.log_reason.as_deref().unwrap_or(match self.0.code {
            InvalidRequest => "a field, a header or the body is missing or malformed",
            InvalidClient => "the client is unknown, or its metadata document is unusable",
            InvalidScope => "a scope is unknown, or not available to this flow or resource",
            InvalidTarget => "the resource is unknown, or not the one that was authorized",
            InvalidRedirectUri => "the redirect URI is unusable, or is not registered",
            InvalidClientMetadata => "the client's metadata is unusable",
            InvalidLoginHint => "the address is malformed, or not the one that was named",
            NotFound => "the resource does not exist, or another organization owns it",
            Conflict => "the request conflicts with the resource's current state",
            TooLarge => "the request exceeds a size limit",
            UnknownResource
            | InvalidGrant
            | UnsupportedGrantType
            | UnsupportedResponseType
            | AuthorizationPending
            | SlowDown
            | AccessDenied
            | ExpiredToken
            | AnonymousNotEnabled
            | IssuerNotEnabled
            | InvalidClaimToken
            | ClaimedOrInFlight
            | ClaimExpired
            | SignInRequired
            | Unauthorized
            | Forbidden
            | MethodNotAllowed
            | Consumed
            | Expired
            | UriTooLong
            | HeadersTooLarge
            | RateLimited
            | Misconfigured
            | BadGateway
            | Unavailable
            | GatewayTimeout => self.message(),
        })
    }

    /// Returns the message in the characters that RFC 6749 allows in an `error_description`.
    pub fn format_oauth_description(&self) -> String {
        let replace_disallowed = |c| match c {
            '"' => '\'',
            ' '..='~' if c != '\\' => c,
            _ => '?',
        };
        self.0.message.chars().map(replace_disallowed).collect()
    }

    /// Returns the interval that [`Self::with_poll_interval`] set, in seconds.
    pub fn get_poll_interval(&self) -> Option<u32> {
        self.0.interval
    }

    /// Returns `response` with the error's headers. A value that no header can hold is omitted.
    pub fn append_headers(self, mut response: Response) -> Response {
        for (name, value) in self.0.headers {
            if let Ok(value) = HeaderValue::try_from(value) {
                response.headers_mut().append(name, value);
            }
        }
        response
    }
}

/// Creates a 405 error. `allowed` is the value of its `Allow` header.
pub fn method_not_allowed(allowed: &str) -> HttpError {
    HttpError::new(ErrorCode::MethodNotAllowed, format!("this path takes only {allowed}"))
        .with_header(ALLOW, allowed)
}

impl From<&AuthorizeError> for ErrorCode {
    fn from(error: &AuthorizeError) -> Self {
        use AccessError::*;
        match error {
            AuthorizeError::UnknownCredential
            | AuthorizeError::ProjectDeleted
            | AuthorizeError::Denied(Revoked | Expired | ApproverLeft | WrongAudience) => {
                Self::Unauthorized
            }
            AuthorizeError::Denied(
                OrganizationNotServed | ScopeNotGranted | AboveRole | AboveKind,
            )
            | AuthorizeError::UndefinedNames(..) => Self::Forbidden,
            AuthorizeError::Denied(NotFound) => Self::NotFound,
            AuthorizeError::BudgetExceeded(..) | AuthorizeError::TooManyRejections(_) => {
                Self::RateLimited
            }
        }
    }
}

/// An internal error does not make the caller's credential invalid, so it is a retryable 503.
impl From<InternalError> for HttpError {
    fn from(error: InternalError) -> Self {
        Self::new(ErrorCode::Unavailable, "the service could not reach its storage; try again")
            .with_header(RETRY_AFTER, 1)
            .with_log_reason(error)
    }
}

impl From<DomainError> for HttpError {
    fn from(error: DomainError) -> Self {
        let code = match error {
            DomainError::NotFound => ErrorCode::NotFound,
            DomainError::Membership(_)
            | DomainError::Approval(_)
            | DomainError::UndefinedRole(_) => ErrorCode::Forbidden,
            DomainError::Conflict(_) => ErrorCode::Conflict,
        };
        Self::new(code, error)
    }
}
