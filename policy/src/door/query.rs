//! Validates the query of a request to an HTTP door. A valid query is forwarded unchanged.

use super::UpstreamQuery;
use super::field::{FieldNameError, check_field_name};
use alloc::borrow::Cow;
use url::form_urlencoded;

/// Why a caller's query is rejected.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum QueryError {
    /// See [`FieldNameError::MethodOverride`].
    #[error("the query {}", FieldNameError::MethodOverride)]
    MethodOverride,
    /// See [`FieldNameError::ReservedParameter`].
    #[error("the query {}", FieldNameError::ReservedParameter)]
    ReservedParameter,
    /// Forwarding it would disclose the caller's token to the upstream.
    #[error("the query contains the bearer token; send it only in the Authorization header")]
    Token,
}

/// Checks a caller's `query` for a method override, and for `token`, which is the caller's own.
pub fn check_query(query: &str, token: &str) -> Result<(), QueryError> {
    check_query_names(query, &UpstreamQuery::default())?;
    let contains_token =
        parse_fields(query).any(|(name, value)| name.contains(token) || value.contains(token));
    if contains_token { Err(QueryError::Token) } else { Ok(()) }
}

/// Checks a caller's `query` for a method override, and for a parameter of the door's own query.
pub fn check_query_names(query: &str, reserved: &UpstreamQuery) -> Result<(), QueryError> {
    let checked = parse_fields(query)
        .try_for_each(|(name, _)| check_field_name(name.trim().as_bytes(), reserved));
    checked.map_err(|error| match error {
        FieldNameError::MethodOverride => QueryError::MethodOverride,
        FieldNameError::ReservedParameter => QueryError::ReservedParameter,
    })
}

/// Some servers also separate parameters with a semicolon.
pub(super) fn parse_fields(query: &str) -> impl Iterator<Item = (Cow<'_, str>, Cow<'_, str>)> {
    query.split(';').flat_map(|part| form_urlencoded::parse(part.as_bytes()))
}
