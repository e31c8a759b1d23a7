//! Resolves the deployment's origin and the API key. They come from the command line, the
//! environment or the saved logins, and never from a repository's files.

use crate::error::{CliResult, ExitKind};
use crate::saved_logins::SavedLogins;
use doorward_policy::origin::Origin;
use doorward_snippets::{KEY_VARIABLE, URL_VARIABLE};
use std::env;

/// Returns `DOORWARD_API_KEY`, if it is set and not blank.
pub fn read_api_key() -> Option<String> {
    read_variable(KEY_VARIABLE)
}

/// Returns the result of [`find_origin`], or a usage error if there is none.
pub fn require_origin(url: Option<&str>) -> CliResult<Origin> {
    find_origin(url)?.ok_or_else(|| {
        ExitKind::Usage.with_message(format!("specify the deployment with --url or {URL_VARIABLE}"))
    })
}

/// Returns the explicit origin, or else the origin of the last login.
pub fn find_origin(url: Option<&str>) -> CliResult<Option<Origin>> {
    match find_explicit_origin(url)? {
        Some(origin) => Ok(Some(origin)),
        None => Ok(SavedLogins::load()?.last_origin.and_then(|last| Origin::parse(&last).ok())),
    }
}

/// Parses `url` (the `--url` argument), or else `DOORWARD_URL`.
pub fn find_explicit_origin(url: Option<&str>) -> CliResult<Option<Origin>> {
    let explicit = url.map(|url| ("--url", url.into()));
    let explicit = explicit.or_else(|| Some((URL_VARIABLE, read_variable(URL_VARIABLE)?)));
    // The error does not quote the URL, which may contain a password.
    let parse = |(source, url): (&str, String)| {
        Origin::parse(&url).map_err(|error| {
            ExitKind::Usage
                .with_message(format!("{source} {error}, as in https://auth.example.com"))
        })
    };
    explicit.map(parse).transpose()
}

/// Returns the trimmed value of `name`, or `None` if it is empty. CI systems expand a missing
/// secret to an empty string, and a pasted value often ends in a newline.
fn read_variable(name: &str) -> Option<String> {
    Some(env::var_os(name)?.to_string_lossy().trim().to_owned()).filter(|value| !value.is_empty())
}
