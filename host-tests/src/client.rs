//! An HTTP client for tests, with request builders and response assertions.

use serde_json::{Value, json};
use std::rc::Rc;
use url::form_urlencoded::Serializer;

/// A request with a buffered body, as a transport receives it.
pub type Request = http::Request<Vec<u8>>;

/// A client that keeps no cookies and follows no redirects.
#[derive(Clone)]
pub struct Client {
    /// The scheme, host and port of the server, without a trailing slash.
    pub origin: String,
    transport: Rc<dyn Fn(Request) -> TestResponse>,
}

/// A request that has not been sent yet.
#[derive(Clone)]
pub struct TestRequest {
    /// The method, URL, headers and body so far.
    pub request: Request,
    client: Client,
}

/// A response with a buffered UTF-8 body.
#[derive(Debug)]
pub struct TestResponse {
    /// The HTTP status code.
    pub status: u16,
    /// The response headers.
    pub headers: http::HeaderMap,
    /// The body.
    pub text: String,
}

impl Client {
    /// Creates a client whose requests go to `transport`.
    pub fn new(origin: &str, transport: impl Fn(Request) -> TestResponse + 'static) -> Self {
        Self { origin: origin.into(), transport: Rc::new(transport) }
    }

    /// Returns the absolute URL of `path`.
    pub fn url(&self, path: &str) -> String {
        format!("{}{path}", self.origin)
    }

    /// Builds a request without a body. `target` is a path or a same-origin URL.
    pub fn request(&self, method: &str, target: &str) -> TestRequest {
        let url = self.url(target.strip_prefix(&self.origin).unwrap_or(target));
        let request = http::Request::builder().method(method).uri(url).body(Vec::new()).unwrap();
        TestRequest { request, client: self.clone() }
    }

    /// Builds a GET request.
    pub fn get(&self, target: &str) -> TestRequest {
        self.request("GET", target)
    }

    /// Builds a POST request whose `Content-Type` is `media_type`.
    pub fn post(&self, target: &str, media_type: &str, body: impl Into<Vec<u8>>) -> TestRequest {
        let mut builder = self.request("POST", target).header("content-type", media_type);
        *builder.request.body_mut() = body.into();
        builder
    }

    /// Builds a POST request with a URL-encoded body.
    pub fn post_form(&self, target: &str, fields: &[(&str, &str)]) -> TestRequest {
        self.post(target, "application/x-www-form-urlencoded", encode_form(fields))
    }

    /// Builds a POST request with a JSON body.
    pub fn post_json(&self, target: &str, body: Value) -> TestRequest {
        self.post(target, "application/json", body.to_string())
    }

    /// Sends `GET /api/me` with `token`.
    pub fn get_me(&self, token: &str) -> TestResponse {
        self.get("/api/me").bearer_auth(token).send()
    }

    /// Sends a revocation request for `token`.
    pub fn revoke_token(&self, token: &str) -> TestResponse {
        self.post_form("/oauth/revoke", &[("token", token)]).send()
    }

    /// Builds a JWT bearer grant request for the resource `/api`.
    pub fn post_jwt_bearer(&self, assertion: &str) -> TestRequest {
        let grant = "urn:ietf:params:oauth:grant-type:jwt-bearer";
        self.post_form(
            "/oauth/token",
            &[("grant_type", grant), ("assertion", assertion), ("resource", &self.url("/api"))],
        )
    }

    /// Builds a JSON-RPC request with id 1.
    pub fn post_rpc(&self, door: &str, method: &str, params: Value) -> TestRequest {
        self.post_json(
            door,
            json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }),
        )
    }
}

pub(crate) fn encode_form(fields: &[(impl AsRef<str>, impl AsRef<str>)]) -> String {
    Serializer::new(String::new()).extend_pairs(fields).finish()
}

/// Returns `fields` with each of `overrides` replacing the fields of the same name.
pub(crate) fn override_fields(
    mut fields: Vec<(String, String)>,
    overrides: &[(&str, &str)],
) -> Vec<(String, String)> {
    fields.retain(|(name, _)| overrides.iter().all(|(overridden_name, _)| name != overridden_name));
    fields.extend(overrides.iter().map(|(name, value)| (name.to_string(), value.to_string())));
    fields
}

impl TestRequest {
    /// Sets a header, replacing any earlier value.
    pub fn header(mut self, name: &'static str, value: &str) -> Self {
        self.request.headers_mut().insert(
            name.parse::<http::HeaderName>().unwrap(),
            http::HeaderValue::from_bytes(value.as_bytes()).unwrap(),
        );
        self
    }

    /// Sets `Authorization` to the bearer `token`.
    pub fn bearer_auth(self, token: &str) -> Self {
        self.header("authorization", &format!("Bearer {token}"))
    }

    /// Replaces or adds fields of a URL-encoded body.
    pub fn with_fields(mut self, overrides: &[(&str, &str)]) -> Self {
        let fields = url::form_urlencoded::parse(self.request.body()).into_owned().collect();
        *self.request.body_mut() = encode_form(&override_fields(fields, overrides)).into();
        self
    }

    /// Sends the request and waits for the complete response.
    pub fn send(self) -> TestResponse {
        (self.client.transport)(self.request)
    }
}

impl TestResponse {
    /// Asserts that the response has `status`, and shows the body if it does not.
    #[track_caller]
    pub fn assert_status(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{}", self.text.split("<main>").last().unwrap());
        self
    }

    /// Asserts an error in the API or OAuth format, with `status`, `code` and a message that
    /// contains `message_part`.
    #[track_caller]
    pub fn assert_error(self, status: u16, code: &str, message_part: &str) -> Self {
        let response = self.assert_status(status);
        let body = response.json();
        let (actual_code, message) = match &body["error"] {
            Value::Object(error) => (&error["code"], &error["message"]),
            flat => (flat, &body["error_description"]),
        };
        assert_eq!(actual_code, code, "{body}");
        assert!(
            message.as_str().unwrap().contains(message_part),
            "expected '{message_part}' in the message of {body}"
        );
        response
    }

    /// Parses the body as JSON.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }

    /// Returns the string at the JSON `pointer`.
    #[track_caller]
    pub fn get_string(&self, pointer: &str) -> String {
        let body = self.json();
        body.pointer(pointer)
            .and_then(Value::as_str)
            .unwrap_or_else(|| panic!("no {pointer} in {body}"))
            .into()
    }

    /// Returns the token of a successful redemption, in either response format.
    #[track_caller]
    pub fn get_token(&self) -> String {
        self.get_string(if self.text.contains("\"api_key\"") {
            "/api_key"
        } else {
            "/access_token"
        })
    }

    /// Returns the value of the header `name`, or an empty string if it is absent.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    /// Returns the query parameter `name` of the `Location` URL.
    #[track_caller]
    pub fn get_redirect_parameter(&self, name: &str) -> Option<String> {
        let url = url::Url::parse(self.header("location"))
            .unwrap_or_else(|_| panic!("no redirect: {self:?}"));
        url.query_pairs().find(|(field, _)| field == name).map(|(_, value)| value.into())
    }
}
