//! Derives a repository's name from the URL of a remote.

use url::Url;

/// The classification of a remote's URL.
#[derive(Debug, PartialEq, Eq)]
pub enum Remote {
    /// A network URL, as `host/path`. The name is the same for HTTPS and SSH, and has no user,
    /// password or query.
    Hosted(String),
    /// A filesystem path or a `file:` URL.
    Local,
    /// A URL in which part of a password could be parsed as the host or the path.
    Ambiguous,
}

impl Remote {
    /// Parses `text` as the section "Git URLs" of git-fetch(1) specifies.
    pub fn parse(text: &str) -> Self {
        let url = match text.split_once(':') {
            None | Some(("file", _)) => return Self::Local,
            // A colon after a slash belongs to a path, and one after a single letter to a Windows
            // drive.
            Some((before, _)) if before.contains('/') || before.len() == 1 => return Self::Local,
            Some((_, after)) if after.starts_with(':') => return Self::Ambiguous,
            Some((_, after)) if after.starts_with("//") => Url::parse(text),
            Some((host, path)) => Url::parse(&format!("ssh://{host}/{path}")),
        };
        let derive_name = |url: Url| {
            let rest = [Some(url.path()), url.query(), url.fragment()];
            let is_unambiguous = !rest.into_iter().flatten().any(|part| part.contains('@'));
            let host = url.host_str()?;
            is_unambiguous.then(|| {
                normalize_repository_name(&format!("{host}/{}", url.path().trim_start_matches('/')))
            })
        };
        url.ok().and_then(derive_name).map_or(Self::Ambiguous, Self::Hosted)
    }

    /// Returns whether the host contains a dot, which an `insteadOf` shorthand does not.
    pub fn has_domain(&self) -> bool {
        matches!(self, Self::Hosted(name) if name.split('/').next().is_some_and(|host| host.contains('.')))
    }
}

/// Lowercases `name`, and strips outer slashes and `.git`. The major hosts ignore case, so two
/// clones of one repository can spell its name differently.
pub fn normalize_repository_name(name: &str) -> String {
    let name = name.trim().trim_matches('/').to_lowercase();
    name.strip_suffix(".git").unwrap_or(&name).into()
}

#[cfg(test)]
mod tests {
    use super::Remote;

    #[test]
    fn equivalent_urls_yield_one_name_without_credentials() {
        for url in [
            "https://example.com/acme/api",
            "https://Example.com/acme/api.git/",
            "https://example.com/Acme/API",
            "https://ada:hunter2@example.com/acme/api.git",
            "https://ada:hun@ter2@example.com:8443/acme/api",
            "https://example.com/acme/api?token=hunter2#main",
            "ssh://git@Example.com:2222/acme/api.git",
            "git@example.com:acme/api.git",
            "example.com:/acme/api",
        ] {
            assert_eq!(Remote::parse(url), Remote::Hosted("example.com/acme/api".into()), "{url}");
        }
    }

    #[test]
    fn url_with_misplaced_password_is_ambiguous() {
        for url in [
            "https://ada:123/hunter2@example.com/acme/api",
            "https://ada:123?hunter2@example.com/acme/api",
            "https://ada:123#hunter2@example.com/acme/api",
            "https://ada:hun/ter2@example.com/acme/api",
            "ada:hunter2@example.com:acme/api",
            "ext::ssh -p hunter2 example.com",
        ] {
            assert_eq!(Remote::parse(url), Remote::Ambiguous, "{url}");
        }
    }

    #[test]
    fn filesystem_path_is_local_remote() {
        for path in ["/srv/api", "../api", "./a:b", "file:///srv/api", r"C:\src\api"] {
            assert_eq!(Remote::parse(path), Remote::Local, "{path}");
        }
    }
}
