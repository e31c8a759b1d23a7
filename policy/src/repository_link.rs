//! The rules for linking a directory of a git repository to a project.

/// The scope that changing a link, or running policy tests on a deployment, requires.
pub const LINK_SCOPE: &str = "repo:link";
/// The maximum length of a repository's name, and of a root's path.
pub const MAX_NAME_BYTES: usize = 500;

/// An invalid field of a link.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum LinkError {
    /// `repository` is not a canonical path, or could be a URL.
    #[error(
        "repository must be a name like github.com/acme/api, of at most {MAX_NAME_BYTES} bytes"
    )]
    InvalidRepository,
    /// `root` is not a canonical relative path.
    #[error("root must be . or a path like services/api, of at most {MAX_NAME_BYTES} bytes")]
    InvalidRoot,
    /// `commit` is not a full commit id.
    #[error("commit must be a full id: 40 or 64 hexadecimal digits, in lower case")]
    InvalidCommit,
}

/// Rejects non-canonical paths, so that each link has one key, and URLs, which could contain a
/// password.
pub fn validate_link_key(repository: &str, root: &str) -> Result<(), LinkError> {
    if !is_canonical_path(repository) || repository.contains(['@', '?']) {
        return Err(LinkError::InvalidRepository);
    }
    if !is_canonical_path(root) && root != "." {
        return Err(LinkError::InvalidRoot);
    }
    Ok(())
}

/// Accepts only a full SHA-1 or SHA-256 id. A branch or an abbreviation could later name another
/// commit.
pub fn validate_commit_id(commit: &str) -> Result<(), LinkError> {
    let is_hex = commit.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
    if is_hex && matches!(commit.len(), 40 | 64) { Ok(()) } else { Err(LinkError::InvalidCommit) }
}

fn is_canonical_path(path: &str) -> bool {
    path.len() <= MAX_NAME_BYTES
        && !path.contains(char::is_control)
        && path.split('/').all(|segment| !matches!(segment, "" | "." | ".."))
}
