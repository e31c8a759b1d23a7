//! The Response Objects of an operation's errors.

use crate::error::ErrorCode;
use crate::http::error_response::ErrorFormat;
use serde_json::{Map, Value, json};
use std::collections::BTreeMap;

/// Returns one response with `content` for each status of `codes`, plus 503 and a default response.
pub fn group_errors_by_status(
    error_format: ErrorFormat,
    codes: &[ErrorCode],
    content: &Value,
) -> Map<String, Value> {
    let mut by_status: BTreeMap<String, (Vec<String>, Map<String, Value>)> = BTreeMap::new();
    by_status.entry("default".into()).or_default().0.push("Any other error".into());
    for code in codes.iter().chain([&ErrorCode::Unavailable]) {
        let (names, headers) = by_status.entry(code.status().as_str().into()).or_default();
        names.push(error_format.format_code(*code));
        for (name, text, required) in list_error_headers(*code) {
            let header = json!({ "description": text, "required": required, "schema": { "type": "string" } });
            headers.insert((*name).into(), header);
        }
    }
    let response = |(status, (names, headers)): (_, (Vec<String>, _))| {
        (status, json!({ "description": names.join(", "), "headers": headers, "content": content }))
    };
    by_status.into_iter().map(response).collect()
}

/// Returns the `(name, description, required)` of each header that a response with `code` can have.
fn list_error_headers(code: ErrorCode) -> &'static [(&'static str, &'static str, bool)] {
    const RETRY_AFTER: (&str, &str, bool) = ("Retry-After", "Seconds to wait", true);
    match code {
        ErrorCode::Unauthorized | ErrorCode::UnknownResource => &[(
            "WWW-Authenticate",
            "The authentication scheme and, for a credential, the resource's metadata URL and scopes",
            true,
        )],
        ErrorCode::RateLimited => &[
            RETRY_AFTER,
            ("RateLimit-Limit", "Requests in each window", false),
            ("RateLimit-Remaining", "Requests left in this window", false),
            ("RateLimit-Reset", "Seconds until the next window", false),
        ],
        ErrorCode::Unavailable => &[RETRY_AFTER],
        _ => &[],
    }
}
