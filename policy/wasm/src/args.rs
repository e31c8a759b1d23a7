//! Deserializes the arguments of an operation.
//!
//! `None` means "no condition" in a query and "unrestricted" in a grant, so an accidentally omitted
//! key would widen access. Keys are therefore required, with null for `None`.

use crate::response::RequestError;
use doorward_policy::Timestamp;
use doorward_policy::strict_de::StrictValue;
use serde::de::DeserializeOwned;

/// Deserializes each `"key" as variable: Type` of the object `$args`. Any other key is an error.
macro_rules! args {
    ($args:ident => $($key:literal as $variable:ident: $type:ty),* $(,)?) => {
        $args.check_members(&[$($key),*], &|_| false)?;
        $(let $variable: $type = $crate::args::read_argument($args, $key)?;)*
    };
}
pub(crate) use args;

/// Deserializes the member `key` of `args`. An absent key is treated as null.
#[inline(never)]
pub fn read_argument<T: DeserializeOwned>(
    args: &StrictValue,
    key: &str,
) -> Result<T, RequestError> {
    get_value(args, key)?
        .deserialize_into(is_optional)
        .map_err(|error| error.with_parent_key(key).into())
}

/// Every operation takes its clock reading as `now`, so its unit is checked only here.
fn get_value<'a>(args: &'a StrictValue, key: &str) -> Result<&'a StrictValue, RequestError> {
    match args.get(key).unwrap_or(&StrictValue::Null) {
        StrictValue::Integer(millis)
            if key == "now" && Timestamp::from_clock_millis(*millis).is_none() =>
        {
            Err(RequestError::from_argument(
                key,
                &"must be milliseconds since the Unix epoch, not seconds",
            ))
        }
        value => Ok(value),
    }
}

/// `object` is the serialized name of the struct.
fn is_optional(object: &str, key: &str) -> bool {
    matches!(
        (object, key),
        ("Call", "door" | "organization" | "project") | ("Jwk", "alg" | "use" | "kid")
    )
}
