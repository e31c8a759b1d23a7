//! Read-only queries of a git checkout. None of them modifies the repository or uses the network.

mod remote;

use crate::error::{CliError, CliResult, ExitKind};
use crate::text_file::TextFile;
use doorward_policy::config::MAX_SIZE;
use remote::Remote;
pub use remote::normalize_repository_name;
use serde::Serialize;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

/// A directory inside a git work tree.
pub struct Checkout {
    directory: PathBuf,
    /// The directory's path relative to the repository's top level, or `.` for the top level.
    pub root: String,
}

/// The position of one commit relative to another.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CommitRelation {
    Same,
    Ahead,
    Behind,
    Diverged,
    /// The clone lacks a commit, or the history that connects the two.
    Unknown,
}

/// The result of comparing two commits. The counts are `None` if the relation is unknown.
#[derive(Serialize)]
pub struct CommitDistance {
    pub relation: CommitRelation,
    pub ahead: Option<u64>,
    pub behind: Option<u64>,
}

impl Checkout {
    /// Opens the checkout that contains `directory`.
    pub fn open(directory: &Path) -> CliResult<Self> {
        let mut checkout = Self { directory: directory.into(), root: String::new() };
        let output = checkout.run_git(&["rev-parse", "--show-prefix"])?;
        if !output.status.success() {
            let stderr = String::from_utf8_lossy(&output.stderr);
            let message =
                format!("git rev-parse failed: {}", stderr.lines().next().unwrap_or_default());
            return Err(ExitKind::Invalid.with_message(message));
        }
        let prefix = String::from_utf8(output.stdout).map_err(|_| {
            ExitKind::Invalid.with_message("the root directory's path is not UTF-8")
        })?;
        checkout.root = prefix.strip_suffix("/\n").unwrap_or(".").into();
        Ok(checkout)
    }

    /// Derives the repository's name from `origin`, or from the only remote. Without a hosted
    /// remote, the name is `local/` and the id of the root commit.
    pub fn derive_repository_name(&self) -> CliResult<String> {
        let naming_error = |reason| {
            ExitKind::Invalid.with_message(reason).with_hint("Specify the name with --repository.")
        };
        let remotes = self.query_git(&["remote"])?.unwrap_or_default();
        let remote = match remotes.lines().collect::<Vec<_>>().as_slice() {
            [] => Remote::Local,
            [only] => self.read_remote(only)?,
            names if names.contains(&"origin") => self.read_remote("origin")?,
            _ => return Err(naming_error("the repository has several remotes, and no origin")),
        };
        match remote {
            Remote::Hosted(name) => Ok(name),
            Remote::Ambiguous => {
                Err(naming_error("cannot derive the repository's name from the remote's URL"))
            }
            Remote::Local if self.is_shallow()? => {
                Err(naming_error("the clone is shallow, and has no hosted remote"))
            }
            Remote::Local => {
                let head = self.resolve_commit("HEAD")?;
                let root_commit =
                    self.query_git(&["rev-list", "--first-parent", "--max-parents=0", &head])?;
                Ok(format!("local/{}", root_commit.unwrap_or(head)))
            }
        }
    }

    /// Resolves `revision` to the full id of a commit in this clone.
    pub fn resolve_commit(&self, revision: &str) -> CliResult<String> {
        let commit_id = self.find_commit(revision)?.ok_or_else(|| {
            ExitKind::Invalid
                .with_message(format!("this clone has no commit {revision}; commit or fetch it"))
        })?;
        // Git resolves a name to a branch or tag in preference to a commit with that abbreviated
        // id.
        let is_abbreviation =
            revision.len() >= 7 && revision.chars().all(|c| c.is_ascii_hexdigit());
        if is_abbreviation && !commit_id.starts_with(&revision.to_lowercase()) {
            let message =
                format!("{revision} names a branch or a tag here; give the commit's full id");
            return Err(ExitKind::Invalid.with_message(message));
        }
        Ok(commit_id)
    }

    /// Counts the commits by which `from` is ahead of and behind `to`.
    pub fn measure_distance(&self, from: &str, to: &str) -> CliResult<CommitDistance> {
        let count_commits = |range: String| -> CliResult<Option<u64>> {
            let count =
                self.query_git(&["rev-list", "--count", "--end-of-options", &range, "--"])?;
            Ok(count.and_then(|count| count.parse().ok()))
        };
        let (ahead, behind) =
            (count_commits(format!("{to}..{from}"))?, count_commits(format!("{from}..{to}"))?);
        let relation = match ahead.zip(behind) {
            Some((0, 0)) => CommitRelation::Same,
            Some((_, 0)) => CommitRelation::Ahead,
            Some((0, _)) => CommitRelation::Behind,
            // In a shallow clone, the missing commits may connect the two.
            Some(_) if !self.is_shallow()? => CommitRelation::Diverged,
            _ => {
                return Ok(CommitDistance {
                    relation: CommitRelation::Unknown,
                    ahead: None,
                    behind: None,
                });
            }
        };
        Ok(CommitDistance { relation, ahead, behind })
    }

    /// Returns whether the root has uncommitted changes or untracked files.
    pub fn is_dirty(&self) -> CliResult<bool> {
        let changes =
            self.query_git(&["status", "--porcelain", "--untracked-files=normal", "--", "."])?;
        Ok(changes.is_some_and(|changes| !changes.is_empty()))
    }

    /// Returns whether `commit` contains the file `name` in the root, or the root itself if `name`
    /// is empty. It fails if a partial clone lacks the tree.
    pub fn has_path(&self, commit: &str, name: &str) -> CliResult<bool> {
        let listing =
            self.query_git(&["ls-tree", commit, "--", &format!("./{name}")])?.ok_or_else(|| {
                ExitKind::Invalid.with_message(format!(
                    "this clone lacks the files of {commit:.12}; check it out"
                ))
            })?;
        Ok(!listing.is_empty() || (name.is_empty() && self.root == "."))
    }

    /// Reads the file `name` in the root, as of `commit`.
    pub fn read_committed_file(&self, commit: &str, name: &str) -> CliResult<TextFile> {
        let path = if self.root == "." { name.into() } else { format!("{}/{name}", self.root) };
        // `--follow-symlinks` requires batch mode. It matches how the working copy's file is read.
        let mut git =
            self.build_command(&["cat-file", "--batch=%(objecttype)", "--follow-symlinks"]);
        git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let output = git.spawn().and_then(|mut child| {
            child.stdin.take().map(|mut input| writeln!(input, "{commit}:{path}")).transpose()?;
            child.wait_with_output()
        });
        let (stdout, name) =
            (output.map_err(map_spawn_error)?.stdout, format!("{name} at {commit:.12}"));
        let bytes = stdout.strip_prefix(b"blob\n").and_then(|rest| rest.strip_suffix(b"\n"));
        let bytes = bytes
            .ok_or_else(|| ExitKind::Invalid.with_message(format!("this clone has no {name}")))?;
        TextFile::from_reader(name, bytes, MAX_SIZE)
    }

    /// Parses the URL of the remote `name`. `insteadOf` is a per-machine setting that often points
    /// to a mirror, so it is applied only to expand a shorthand without a domain, such as
    /// `gh:acme/api`.
    fn read_remote(&self, name: &str) -> CliResult<Remote> {
        let parse = |urls: Option<String>| {
            Remote::parse(urls.unwrap_or_default().lines().next().unwrap_or_default())
        };
        let configured =
            parse(self.query_git(&["config", "--get-all", &format!("remote.{name}.url")])?);
        if configured.has_domain() {
            return Ok(configured);
        }
        Ok(parse(self.query_git(&["remote", "get-url", "--", name])?))
    }

    fn find_commit(&self, revision: &str) -> CliResult<Option<String>> {
        let commit = format!("{revision}^{{commit}}");
        let commit_id =
            self.query_git(&["rev-parse", "--verify", "--quiet", "--end-of-options", &commit])?;
        // `rev-parse --verify` also accepts an exclusion such as `^main`.
        Ok(commit_id.filter(|id| !id.starts_with('^')))
    }

    fn is_shallow(&self) -> CliResult<bool> {
        Ok(self.query_git(&["rev-parse", "--is-shallow-repository"])?.as_deref() == Some("true"))
    }

    /// Returns git's trimmed standard output, or `None` if git fails. Standard error is discarded,
    /// because it may quote a remote's password.
    fn query_git(&self, arguments: &[&str]) -> CliResult<Option<String>> {
        let Output { status, stdout, .. } = self.run_git(arguments)?;
        Ok(status.success().then(|| String::from_utf8_lossy(&stdout).trim().into()))
    }

    fn run_git(&self, arguments: &[&str]) -> CliResult<Output> {
        self.build_command(arguments).output().map_err(map_spawn_error)
    }

    fn build_command(&self, arguments: &[&str]) -> Command {
        let mut git = Command::new("git");
        git.arg("-C").arg(&self.directory).args(arguments);
        // Git sets these variables for hooks. With `GIT_DIR` set, git treats the working directory
        // as the repository's top level.
        git.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").env_remove("GIT_INDEX_FILE");
        git.envs([("GIT_OPTIONAL_LOCKS", "0"), ("GIT_NO_LAZY_FETCH", "1")]);
        git
    }
}

fn map_spawn_error(error: io::Error) -> CliError {
    ExitKind::System.with_message(format!("cannot run git: {error}"))
}
