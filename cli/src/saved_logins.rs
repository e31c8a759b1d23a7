//! The saved logins: one token for each origin, in a file that only the user can read.

use crate::error::{CliError, CliResult, ExitKind};
use doorward_policy::origin::Origin;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::env;
use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

const CONFIG_HOME_VARIABLE: &str = "DOORWARD_CONFIG_HOME";
const FILE_NAME: &str = "config.json";

/// The contents of `config.json`.
#[derive(Default, Serialize, Deserialize)]
pub struct SavedLogins {
    /// The origin of the most recent login, which is the default for `--url`.
    #[serde(rename = "last")]
    pub last_origin: Option<String>,
    /// The access tokens, keyed by the origin that issued them.
    tokens: BTreeMap<String, String>,
}

impl SavedLogins {
    /// Reads the file. A missing file yields no logins.
    pub fn load() -> CliResult<Self> {
        let path = find_config_directory()?.join(FILE_NAME);
        let read_error = |reason: String| {
            ExitKind::System
                .with_message(format!("cannot read the logins in {}: {reason}", path.display()))
        };
        match fs::read(&path) {
            // The error omits serde's message, which could quote a token.
            Ok(bytes) => serde_json::from_slice(&bytes).map_err(|error| {
                read_error(format!("the file is corrupt at line {}", error.line()))
                    .with_hint("Delete the file, and log in again.")
            }),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Self::default()),
            Err(error) => Err(read_error(error.to_string())),
        }
    }

    /// Applies `edit` and atomically replaces the file, while holding a lock that excludes other
    /// processes.
    pub fn update_locked<T>(edit: impl FnOnce(&mut Self) -> T) -> CliResult<T> {
        let directory = find_config_directory()?;
        let _lock = lock_directory(&directory).map_err(CliError::map_write_error(&directory))?;
        let mut logins = Self::load()?;
        let result = edit(&mut logins);
        logins.save(&directory).map_err(CliError::map_write_error(&directory))?;
        Ok(result)
    }

    /// Returns the token that `origin` issued, if one is saved.
    pub fn get_token(&self, origin: &Origin) -> Option<&str> {
        self.tokens.get(origin.as_str()).map(String::as_str)
    }

    /// Saves `token`, makes `origin` the default, and returns the previous token of that origin.
    pub fn insert_token(&mut self, origin: &Origin, token: String) -> Option<String> {
        self.last_origin = Some(origin.to_string());
        self.tokens.insert(origin.to_string(), token)
    }

    /// Removes `token`. It does nothing if a newer login has replaced that token.
    pub fn remove_token(&mut self, origin: &Origin, token: &str) {
        self.tokens.retain(|issuer, saved| issuer != origin.as_str() || saved != token);
    }

    fn save(&self, directory: &Path) -> io::Result<()> {
        // `NamedTempFile` creates the file with mode 0600, so the tokens are never readable by
        // other users.
        let mut file = NamedTempFile::new_in(directory)?;
        file.write_all(&serde_json::to_vec_pretty(self)?)?;
        file.as_file().sync_all()?;
        file.persist(directory.join(FILE_NAME))?;
        Ok(())
    }
}

fn lock_directory(directory: &Path) -> io::Result<File> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(directory)?;
    let file = File::create(directory.join("lock"))?;
    file.lock()?;
    Ok(file)
}

/// Returns the directory of the logins file. A relative path is rejected, because the working
/// directory may be an untrusted repository that could supply a login.
fn find_config_directory() -> CliResult<PathBuf> {
    let configured =
        env::var_os(CONFIG_HOME_VARIABLE).filter(|path| !path.is_empty()).map(PathBuf::from);
    let directory = configured.or_else(|| Some(dirs::config_dir()?.join("doorward")));
    directory.filter(|directory| directory.is_absolute()).ok_or_else(|| {
        ExitKind::Usage.with_message(format!("set {CONFIG_HOME_VARIABLE} to an absolute path"))
    })
}
