//! Unguessable aliases that replace a caller's request id.
//!
//! Within a session, an upstream sends a result on the response to the latest request with that id.
//! A caller who knew the id of its `tools/list` request could therefore receive that result on a
//! response that is not filtered.

use super::{RawObject, is_valid_id};
use crate::InternalError;
use crate::context::RequestContext;
use serde_json::value::RawValue;

/// An alias consists of this prefix, random digits, a space and the original id as JSON.
const PREFIX: &str = "doorward-alias-";

/// Returns a new alias of `id`.
pub fn create_alias(ctx: &RequestContext, id: &RawValue) -> Result<String, InternalError> {
    Ok(format!("{} {id}", ctx.random.generate_id(PREFIX)?))
}

/// Replaces the alias in the response `message` with the caller's id. `request_id` is that id, or
/// `None` on a resumed stream, where it is unknown.
pub fn restore_id(message: &mut RawObject, request_id: Option<&RawValue>) {
    let parse_original_id = || {
        let alias = message.get_string("id").ok()?.filter(|_| message.is_response())?;
        RawValue::from_string(alias.strip_prefix(PREFIX)?.split_once(' ')?.1.into()).ok()
    };
    // A caller's own id may have the form of an alias, but it cannot be an alias of itself.
    let is_expected_id = |id: &RawValue| {
        request_id.map_or(is_valid_id(id), |request_id| request_id.get() == id.get())
    };
    if let Some(original_id) = parse_original_id().filter(|original_id| is_expected_id(original_id))
    {
        message.set("id", &original_id);
    }
}
