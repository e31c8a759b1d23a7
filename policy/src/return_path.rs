//! Which paths a page may redirect a browser to when it is done.

/// Returns whether the untrusted `path` is safe to append to the issuer in a `Location` header.
///
/// The leading `/` ends the URL's authority, so the path cannot change the host. Spaces, control
/// characters and non-ASCII characters are rejected, because a browser would have encoded them.
pub fn is_valid_return_path(path: &str) -> bool {
    path.starts_with('/') && path.bytes().all(|byte| byte.is_ascii_graphic())
}
