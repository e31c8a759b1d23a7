//! Parses HTTP Basic credentials. A client must form-encode its username and password (RFC 6749
//! section 2.3.1). Many clients do not, and then either component may contain a colon.

use crate::context::IncomingRequest;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::percent_decode_str;

/// Returns the decoded text before the last colon. A `client_id` that is a URL contains colons.
pub fn get_username(request: &IncomingRequest) -> Option<String> {
    Some(form_decode(decode_credentials(request)?.rsplit_once(':')?.0))
}

/// Returns each possible password: the text after the first or the last colon, verbatim or decoded.
pub fn list_password_candidates(request: &IncomingRequest) -> Vec<String> {
    let credentials = decode_credentials(request).unwrap_or_default();
    let splits = credentials.split_once(':').into_iter().chain(credentials.rsplit_once(':'));
    splits.flat_map(|(_, password)| [password.into(), form_decode(password)]).collect()
}

fn decode_credentials(request: &IncomingRequest) -> Option<String> {
    String::from_utf8(STANDARD.decode(request.get_authorization("basic")?).ok()?).ok()
}

fn form_decode(component: &str) -> String {
    percent_decode_str(&component.replace('+', " ")).decode_utf8_lossy().into()
}
