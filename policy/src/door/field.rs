//! The names of query parameters and form fields that a caller may not send to an HTTP door.

use super::UpstreamQuery;

/// Rack, Symfony, Spring, Phoenix and others read the first. ASP.NET MVC reads the second from a
/// form or a query as well as from a header.
const METHOD_OVERRIDE_NAMES: [&str; 2] = ["_method", "x-http-method-override"];

/// Why a query parameter or a body field is rejected.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FieldNameError {
    /// The upstream could run another method than the one that was authorized.
    #[error("may not override the method with _method or X-HTTP-Method-Override")]
    MethodOverride,
    /// The upstream could read the caller's value instead of the operator's.
    #[error("may not set a parameter that the door's upstream URL sets")]
    ReservedParameter,
}

/// Checks a percent-decoded `name` against the method overrides and the parameters of `reserved`.
pub(super) fn check_field_name(
    name: &[u8],
    reserved: &UpstreamQuery,
) -> Result<(), FieldNameError> {
    if is_method_override(name) {
        Err(FieldNameError::MethodOverride)
    } else if reserved.reserves_name(name) {
        Err(FieldNameError::ReservedParameter)
    } else {
        Ok(())
    }
}

/// Returns whether a parser could skip `byte` at the start of a name. PHP skips spaces, Rack 2 and
/// `qs` skip brackets, and Express skips a byte order mark.
pub(super) fn is_name_padding(byte: u8) -> bool {
    byte.is_ascii_whitespace() || b"[]\xEF\xBB\xBF".contains(&byte)
}

/// Returns `name` without its leading padding, and up to a NUL, where PHP ends it.
pub(super) fn trim_name(name: &[u8]) -> &[u8] {
    let start = name.iter().take_while(|byte| is_name_padding(**byte)).count();
    let name = name.get(start..).unwrap_or_default();
    name.split(|byte| *byte == 0).next().unwrap_or_default().trim_ascii_end()
}

/// PHP reads a dot in a name as an underscore, and Express takes the first element of `_method[]`.
fn is_method_override(name: &[u8]) -> bool {
    let stem = trim_name(name).split(|byte| b"[]".contains(byte)).next().unwrap_or_default();
    let normalize_byte = |byte: &u8| if *byte == b'.' { b'_' } else { byte.to_ascii_lowercase() };
    METHOD_OVERRIDE_NAMES
        .iter()
        .any(|expected| stem.iter().map(normalize_byte).eq(expected.bytes()))
}
