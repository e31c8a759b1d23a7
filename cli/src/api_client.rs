//! The HTTP client of a deployment. It sends requests to one origin only, and treats a redirect as
//! an error.

use crate::error::{CliError, CliResult, ExitKind};
use doorward_policy::origin::Origin;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::env;
use std::time::Duration;
use ureq::http::header::{AUTHORIZATION, CONTENT_TYPE, RETRY_AFTER};
use ureq::http::{Method, Request, StatusCode};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Proxy};
use url::form_urlencoded::Serializer;

/// The environment variable that disables all requests when it is `1`.
pub const OFFLINE_VARIABLE: &str = "DOORWARD_OFFLINE";
const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);

/// A client for one origin, with an optional bearer token.
pub struct ApiClient {
    /// The origin of every request.
    pub origin: Origin,
    agent: Agent,
    token: Option<String>,
}

/// A response with any status code.
pub struct ApiResponse {
    status: StatusCode,
    /// The `Retry-After` header, in seconds.
    pub retry_after: Option<u32>,
    /// `Value::Null` if the body is empty, and `None` if it is not JSON.
    body: Option<Value>,
}

impl ApiClient {
    /// Creates a client, or fails if [`OFFLINE_VARIABLE`] is set to `1`.
    pub fn new(origin: Origin, token: Option<String>) -> CliResult<Self> {
        if env::var_os(OFFLINE_VARIABLE).is_some_and(|value| value == "1") {
            let message = format!("network access is disabled by {OFFLINE_VARIABLE}=1");
            return Err(ExitKind::Unavailable.with_message(message));
        }
        let config = Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_global(Some(REQUEST_TIMEOUT))
            .user_agent(concat!("doorward/", env!("CARGO_PKG_VERSION")))
            .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
            // Loopback requests may be plain HTTP, so they bypass the proxy, which could read the
            // token.
            .proxy(Proxy::try_from_env().filter(|_| !origin.is_loopback()));
        Ok(Self { origin, agent: config.build().into(), token })
    }

    /// Sends a `GET` request. `target` is a path with an optional query.
    pub fn get(&self, target: &str) -> CliResult<ApiResponse> {
        self.send_request(Method::GET, target, None)
    }

    /// Sends a `DELETE` request. `target` is a path with an optional query.
    pub fn delete(&self, target: &str) -> CliResult<ApiResponse> {
        self.send_request(Method::DELETE, target, None)
    }

    /// Sends a `POST` request with `body` as JSON.
    pub fn post(&self, target: &str, body: &impl Serialize) -> CliResult<ApiResponse> {
        let body =
            serde_json::to_string(body).map_err(|error| ExitKind::System.with_message(error))?;
        self.send_request(Method::POST, target, Some(("application/json", body)))
    }

    /// Sends a `POST` request with `fields` as a URL-encoded form.
    pub fn post_form(&self, target: &str, fields: &[(&str, &str)]) -> CliResult<ApiResponse> {
        self.send_request(
            Method::POST,
            target,
            Some(("application/x-www-form-urlencoded", encode_form(fields))),
        )
    }

    /// Revokes `token` (RFC 7009).
    pub fn revoke_token(&self, token: &str) -> CliResult<()> {
        self.post_form("/oauth/revoke", &[("token", token)])?.into_success_body().map(drop)
    }

    fn send_request(
        &self,
        method: Method,
        target: &str,
        body: Option<(&str, String)>,
    ) -> CliResult<ApiResponse> {
        let mut request = Request::builder().method(method).uri(format!("{}{target}", self.origin));
        if let Some(token) = &self.token {
            request = request.header(AUTHORIZATION, format!("Bearer {token}"));
        }
        let execute = || -> Result<ApiResponse, ureq::Error> {
            let mut response = match body {
                Some((media_type, body)) => {
                    self.agent.run(request.header(CONTENT_TYPE, media_type).body(body)?)?
                }
                None => self.agent.run(request.body(())?)?,
            };
            let bytes = response.body_mut().read_to_vec()?;
            let retry_after = response.headers().get(RETRY_AFTER);
            Ok(ApiResponse {
                status: response.status(),
                retry_after: retry_after.and_then(|value| value.to_str().ok()?.parse().ok()),
                body: if bytes.is_empty() {
                    Some(Value::Null)
                } else {
                    serde_json::from_slice(&bytes).ok()
                },
            })
        };
        execute().map_err(|error| {
            ExitKind::Unavailable.with_message(match error {
                ureq::Error::Timeout(_) => {
                    format!(
                        "the request to {} timed out after {} seconds",
                        self.origin,
                        REQUEST_TIMEOUT.as_secs()
                    )
                }
                error => format!("cannot reach {}: {error}", self.origin),
            })
        })
    }
}

impl ApiResponse {
    /// Returns the string at the JSON Pointer `pointer` in the body.
    pub fn get_string(&self, pointer: &str) -> Option<&str> {
        self.body.as_ref()?.pointer(pointer)?.as_str()
    }

    /// Returns the JSON body of a 2xx response. Any other response becomes an error with the
    /// server's message.
    pub fn into_success_body(self) -> CliResult<Value> {
        let status = self.status;
        let exit = match status.as_u16() {
            // JSON is required, because an unrelated server may return 200 and a page for every
            // path without revoking or removing anything.
            200..=299 => return self.body.ok_or_else(unexpected_response),
            300..=399 => {
                let message =
                    format!("the deployment returned {status}, and redirects are not followed");
                return Err(ExitKind::Refused
                    .with_message(message)
                    .with_hint("Pass the redirect's origin as --url."));
            }
            401 => ExitKind::NotLoggedIn,
            403 => ExitKind::NotPermitted,
            429 | 500.. => ExitKind::Unavailable,
            _ => ExitKind::Refused,
        };
        let server_message =
            self.get_string("/error/message").or(self.get_string("/error_description"));
        let status_error = exit.with_message(format!("the deployment returned {status}"));
        Err(match server_message {
            Some(server_message) => exit.with_message(server_message),
            None if exit == ExitKind::Refused => {
                status_error.with_hint("Check that the URL is Doorward's.")
            }
            None => status_error,
        })
    }

    /// Deserializes the body of a 2xx response.
    pub fn into_json<T: DeserializeOwned>(self) -> CliResult<T> {
        deserialize_body(&self.into_success_body()?)
    }
}

/// Deserializes `body`. The error omits serde's message, which could quote a credential.
pub fn deserialize_body<T: DeserializeOwned>(body: &Value) -> CliResult<T> {
    T::deserialize(body).map_err(|_| unexpected_response())
}

/// Returns the error for a response that does not match Doorward's API.
pub fn unexpected_response() -> CliError {
    ExitKind::Refused
        .with_message("unexpected response from the server; check --url and the server's version")
}

/// Encodes `fields` as `application/x-www-form-urlencoded`.
pub fn encode_form(fields: &[(&str, &str)]) -> String {
    Serializer::new(String::new()).extend_pairs(fields).finish()
}

/// Parses an id argument. The character set keeps an id from changing the path that it is inserted
/// into.
pub fn parse_id(text: &str) -> Result<String, &'static str> {
    let is_id_char = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
    let text = text.trim();
    (!text.is_empty() && text.chars().all(is_id_char))
        .then(|| text.into())
        .ok_or("an id may contain only ASCII letters, digits, - and _")
}
