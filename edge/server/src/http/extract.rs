//! Extractors, which parse a request into a handler's argument and describe it for OpenAPI.

use super::buffer::{Buffer, BufferError};
use crate::context::RequestContext;
use crate::error::{ErrorCode, HttpError};
use crate::memory::{MAX_ANONYMOUS_BODY_BYTES, MemoryExhausted};
use http::HeaderMap;
use http::header::CONTENT_TYPE;
use mime::Mime;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use std::time::Duration;
use url::form_urlencoded;

/// The largest body that Doorward's own endpoints read.
pub const MAX_OWN_BODY_BYTES: usize = MAX_ANONYMOUS_BODY_BYTES;
/// The time allowed for a whole body, so that a stalled sender does not keep its memory.
const BODY_TIMEOUT: Duration = Duration::from_mins(1);
/// The most objects and arrays in one JSON body. An object of seven bytes takes hundreds once it is
/// parsed, so a body's length alone does not bound memory. This limit and the next admit the
/// densest part of a workspace export.
const MAX_CONTAINERS: usize = 40 * 1024;
const MAX_VALUES: usize = 300_000;
/// The media type of an HTML form.
pub const FORM: &str = "application/x-www-form-urlencoded";
/// The media type of JSON.
pub const JSON: &str = "application/json";

/// Generates the JSON Schema of a type.
pub type SchemaFn = fn(&mut SchemaGenerator) -> Schema;

/// The OpenAPI description of the input that an extractor reads.
#[derive(Clone, Copy)]
pub struct RequestSpec {
    pub security: Option<SecurityRequirement>,
    pub query: Option<SchemaFn>,
    /// The body's media type and schema.
    pub body: Option<(&'static str, SchemaFn)>,
}

/// The authentication that a route requires.
#[derive(Clone, Copy)]
pub enum SecurityRequirement {
    /// A credential, with this scope if one is named.
    Credential(Option<&'static str>),
    /// A credential that may use these tools of the workspace door.
    Tools(&'static [&'static str]),
    /// The secret of an entry of `[resources]`.
    ResourceSecret,
    /// `DOORWARD_OPERATOR_SECRET`.
    OperatorSecret,
}

impl RequestSpec {
    /// The spec of an extractor that reads nothing.
    pub const EMPTY: Self = Self { security: None, query: None, body: None };

    /// Returns the spec of an extractor that only authenticates.
    pub const fn with_security(security: SecurityRequirement) -> Self {
        Self { security: Some(security), ..Self::EMPTY }
    }

    /// Returns the spec of an extractor that only reads a `T` from the body.
    pub const fn with_body<T: JsonSchema>(media_type: &'static str) -> Self {
        Self { body: Some((media_type, SchemaGenerator::subschema_for::<T>)), ..Self::EMPTY }
    }
}

/// A type that can be a handler's second argument.
pub trait FromRequest: Sized {
    /// Describes the input that [`Self::from_request`] reads.
    const REQUEST_SPEC: RequestSpec;

    /// Extracts the value. An error becomes the response, and the handler is not called.
    async fn from_request(ctx: &RequestContext) -> Result<Self, HttpError>;
}

/// Extracts a `T` from the query.
pub struct Query<T>(pub T);
/// Extracts a `T` from a URL-encoded body.
pub struct Form<T>(pub T);
/// Extracts a `T` from a JSON body or, as a return value, sends one.
pub struct Json<T>(pub T);

impl FromRequest for () {
    const REQUEST_SPEC: RequestSpec = RequestSpec::EMPTY;

    async fn from_request(_: &RequestContext) -> Result<Self, HttpError> {
        Ok(())
    }
}

/// Extracts the caller, and then the payload. A rejected caller's payload is never read.
impl<Identity: FromRequest, Payload: FromRequest> FromRequest for (Identity, Payload) {
    const REQUEST_SPEC: RequestSpec =
        RequestSpec { security: Identity::REQUEST_SPEC.security, ..Payload::REQUEST_SPEC };

    async fn from_request(ctx: &RequestContext) -> Result<Self, HttpError> {
        Ok((Identity::from_request(ctx).await?, Payload::from_request(ctx).await?))
    }
}

impl<T: DeserializeOwned + JsonSchema> FromRequest for Query<T> {
    const REQUEST_SPEC: RequestSpec =
        RequestSpec { query: Some(T::json_schema), ..RequestSpec::EMPTY };

    async fn from_request(ctx: &RequestContext) -> Result<Self, HttpError> {
        deserialize_fields(parse_form_fields(ctx.request.get_query().as_bytes())?).map(Self)
    }
}

impl<T: DeserializeOwned + JsonSchema> FromRequest for Form<T> {
    const REQUEST_SPEC: RequestSpec = RequestSpec::with_body::<T>(FORM);

    async fn from_request(ctx: &RequestContext) -> Result<Self, HttpError> {
        let body = read_body(ctx, FORM, MAX_OWN_BODY_BYTES).await?;
        deserialize_fields(parse_form_fields(body.bytes.trim_ascii())?).map(Self)
    }
}

impl<T: DeserializeOwned + JsonSchema> FromRequest for Json<T> {
    const REQUEST_SPEC: RequestSpec = RequestSpec::with_body::<T>(JSON);

    async fn from_request(ctx: &RequestContext) -> Result<Self, HttpError> {
        let body = read_body(ctx, JSON, MAX_OWN_BODY_BYTES).await?;
        deserialize_fields(parse_json_object(&body.bytes).map_err(invalid_request)?).map(Self)
    }
}

/// Parses a JSON object within the limits on its size in memory. Every request that is parsed into
/// a [`Value`] must use this function.
pub fn parse_json_object(json: &[u8]) -> Result<Map<String, Value>, String> {
    check_counts(json)?;
    match serde_json::from_slice(json).map_err(|error| format!("the body is not JSON: {error}"))? {
        Value::Object(object) => Ok(object),
        _ => Err("the body must be a JSON object".into()),
    }
}

/// Counts closing brackets, because the parser has its own limit on how many are open.
fn check_counts(json: &[u8]) -> Result<(), String> {
    let (mut bytes, mut is_in_string) = (json.iter(), false);
    let (mut containers, mut values) = (0, 1);
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => is_in_string = !is_in_string,
            _ if is_in_string => {}
            b']' | b'}' => containers += 1,
            b',' => values += 1,
            _ => {}
        }
    }
    if containers > MAX_CONTAINERS || values > MAX_VALUES {
        return Err(format!(
            "the JSON has more than {MAX_CONTAINERS} objects and arrays, or {MAX_VALUES} other values"
        ));
    }
    Ok(())
}

/// Reads the body, which must be of `media_type` and at most `max_bytes`. If `max_bytes` is above
/// [`MAX_OWN_BODY_BYTES`], the caller must be authorized first.
pub async fn read_body(
    ctx: &RequestContext,
    media_type: &str,
    max_bytes: usize,
) -> Result<Buffer, HttpError> {
    if !has_media_type(&ctx.request.headers, media_type) {
        return Err(invalid_request(format!("the Content-Type header must be {media_type}")));
    }
    let read = Buffer::read_body(
        ctx.request.take_body(),
        ctx.request.body_length,
        max_bytes,
        ctx.create_request_reservation(),
    );
    let mut buffer = match ctx.host.with_timeout(BODY_TIMEOUT, read).await {
        Some(Ok(buffer)) => buffer,
        Some(Err(BufferError::TooLarge(_))) => {
            return Err(HttpError::new(
                ErrorCode::TooLarge,
                format!("the body is larger than {max_bytes} bytes"),
            ));
        }
        Some(Err(BufferError::MemoryExhausted(_))) => return Err(MemoryExhausted.into()),
        Some(Err(BufferError::Read(_))) => {
            return Err(invalid_request("the body ended unexpectedly"));
        }
        None => {
            let seconds = BODY_TIMEOUT.as_secs();
            return Err(invalid_request(format!(
                "the body did not arrive within {seconds} seconds"
            )));
        }
    };
    // Windows tools put a byte order mark before a saved body (RFC 8259 section 8.1).
    if buffer.bytes.starts_with("\u{FEFF}".as_bytes()) {
        buffer.bytes.drain(..3);
    }
    Ok(buffer)
}

/// Returns whether `Content-Type` is `media_type`, with any parameters.
pub fn has_media_type(headers: &HeaderMap, media_type: &str) -> bool {
    let declared =
        headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
    declared == media_type
        || declared.parse::<Mime>().is_ok_and(|declared| declared.essence_str() == media_type)
}

/// Parses a form. An empty field counts as omitted, and a repeated one is an error (RFC 6749
/// section 3.1). A name that ends in `[]` collects its values in an array.
fn parse_form_fields(encoded: &[u8]) -> Result<Map<String, Value>, HttpError> {
    let mut fields = Map::new();
    for (name, value) in form_urlencoded::parse(encoded).filter(|(_, value)| !value.is_empty()) {
        if name.ends_with("[]") {
            let list = fields.entry(name).or_insert(Value::Array(Vec::new())).as_array_mut();
            list.into_iter().for_each(|list| list.push(value.as_ref().into()));
            continue;
        }
        let value = match fields.get(&*name).and_then(Value::as_str) {
            None => value.into_owned(),
            // RFC 8707 lets `resource` repeat. A token has one audience, so two different values
            // are joined into one that matches no resource.
            Some(first) if name == "resource" && first == value => continue,
            Some(first) if name == "resource" => format!("{first:.200} {value}"),
            Some(_) => return Err(create_repeated_field_error(&name)),
        };
        fields.insert(name.into_owned(), value.into());
    }
    Ok(fields)
}

/// A crafted link could show this message on one of Doorward's pages, so it quotes `name` only if
/// that cannot be a sentence.
fn create_repeated_field_error(name: &str) -> HttpError {
    let is_plain =
        name.len() <= 24 && name.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
    invalid_request(format!("{} is given more than once", if is_plain { name } else { "a field" }))
}

fn deserialize_fields<T: DeserializeOwned>(fields: Map<String, Value>) -> Result<T, HttpError> {
    serde_path_to_error::deserialize(Value::Object(fields)).map_err(invalid_request)
}

/// Returns the value of the field `name`, which this kind of request requires.
pub fn require_field<'a>(name: &str, value: &'a Option<String>) -> Result<&'a str, HttpError> {
    value.as_deref().ok_or_else(|| invalid_request(format!("missing field `{name}`")))
}

/// Creates a 400 error with the code `invalid_request`.
pub fn invalid_request(message: impl std::fmt::Display) -> HttpError {
    HttpError::new(ErrorCode::InvalidRequest, message)
}
