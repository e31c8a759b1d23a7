//! Finds the root: the directory of a repository that contains its `doorward.toml`.

use crate::config;
use crate::error::{CliResult, ExitKind};
use std::env;
use std::path::{Path, PathBuf};

/// The `--root` argument, which several commands share.
#[derive(Default, clap::Args)]
pub struct RootArgument {
    /// The root directory [default: the nearest with a doorward.toml, or the repository's top
    /// level]
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
}

impl RootArgument {
    /// Returns `--root`, or else the nearest ancestor that contains `doorward.toml` or `.git`. That
    /// path is relative to the working directory, which keeps messages short.
    pub fn resolve_directory(&self) -> CliResult<PathBuf> {
        if let Some(root) = &self.root {
            return Ok(root.clone());
        }
        let current_directory = env::current_dir().map_err(|error| {
            ExitKind::System
                .with_message(format!("cannot determine the working directory: {error}"))
        })?;
        let is_root = |directory: &Path| {
            [config::FILE_NAME, ".git"].iter().any(|name| directory.join(name).exists())
        };
        Ok(std::iter::repeat_n("..", current_directory.ancestors().position(is_root).unwrap_or(0))
            .collect())
    }
}
