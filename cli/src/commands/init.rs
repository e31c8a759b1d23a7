//! `doorward init`: unpacks a host's package and generates secrets that git ignores.

use crate::error::{CliError, CliResult, ExitKind};
use crate::output::CommandOutput;
use crate::package;
use serde_json::json;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

const LOCAL_ISSUER: &str = "http://127.0.0.1:8790";
const SECRETS_FILE: &str = "secrets.env";

/// The arguments of `doorward init`.
#[derive(clap::Args)]
pub struct Arguments {
    /// The output directory. No existing file is overwritten
    #[arg(value_name = "DIR")]
    output_directory: PathBuf,
    /// The host to deploy to
    #[arg(long)]
    host: HostName,
    /// A release's doorward-<host>.tar.gz, or a directory that contains it, such as a checkout's
    /// dist
    #[arg(long, value_name = "PACKAGES")]
    from: PathBuf,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum HostName {
    Cloudflare,
    Spin,
}

/// The file names and commands that differ between hosts.
struct HostProfile {
    name: &'static str,
    manifest: &'static str,
    /// The name of the only file that enables local sign-in.
    development_env_file: &'static str,
    /// The prefix of each variable name in the host's environment files.
    variable_prefix: &'static str,
    /// The directories that the host's tools create in the output directory.
    state_directories: &'static [&'static str],
    dev_command: &'static str,
    deploy_command: &'static str,
}

const CLOUDFLARE: HostProfile = HostProfile {
    name: "cloudflare",
    manifest: "wrangler.toml",
    development_env_file: ".dev.vars",
    variable_prefix: "",
    state_directories: &[".wrangler/", "node_modules/"],
    dev_command: "npx wrangler dev --ip 127.0.0.1 --port 8790",
    deploy_command: "npx wrangler deploy --secrets-file secrets.env",
};

const SPIN: HostProfile = HostProfile {
    name: "spin",
    manifest: "spin.toml",
    development_env_file: "development.env",
    variable_prefix: "SPIN_VARIABLE_",
    state_directories: &[".spin/"],
    // A subshell keeps the variables out of the user's shell, where they would apply to the next
    // `spin up`.
    dev_command: "(set -a && . ./development.env && spin up --listen 127.0.0.1:8790)",
    deploy_command: "(set -a && . ./secrets.env && spin up --log-dir '')",
};

/// Writes the deployment directory. It writes nothing if any of its files already exists.
pub fn run_init(Arguments { output_directory, host, from }: Arguments) -> CliResult<CommandOutput> {
    let host = match host {
        HostName::Cloudflare => CLOUDFLARE,
        HostName::Spin => SPIN,
    };
    let path =
        if from.is_dir() { from.join(format!("doorward-{}.tar.gz", host.name)) } else { from };
    let mut files = package::read_package(&path)?;
    if !files.contains_key(Path::new(host.manifest)) {
        let message = format!(
            "{} has no {}, so it is not a package for {}",
            path.display(),
            host.manifest,
            host.name
        );
        return Err(ExitKind::Invalid.with_message(message));
    }
    let private_files = host.generate_private_files()?;
    files.extend(private_files.iter().map(|(name, text)| (name.into(), text.clone().into_bytes())));
    if let Some(existing_path) = files
        .keys()
        .map(|name| output_directory.join(name))
        .find(|path| path.symlink_metadata().is_ok())
    {
        return Err(ExitKind::Invalid
            .with_message(format!("{} exists, so nothing was written", existing_path.display())));
    }

    // `.gitignore` is written first, so that git can never add a secret.
    host.append_gitignore(&output_directory)
        .map_err(CliError::map_write_error(&output_directory))?;
    for (name, contents) in &files {
        let path = output_directory.join(name);
        let is_private =
            private_files.iter().any(|(private_name, _)| name == Path::new(private_name));
        create_file(&path, contents, is_private).map_err(CliError::map_write_error(&path))?;
    }

    let names: Vec<_> = files.keys().map(|name| name.to_string_lossy()).collect();
    let dev_command = host.dev_command;
    let json = json!({ "folder": output_directory.to_string_lossy(), "files": names, "try": dev_command, "deploy": host.deploy_command });
    Ok(CommandOutput::new(json).with_lines([
        &format!("Wrote {}. To try it there, with local sign-in:", output_directory.display()),
        &format!("  {dev_command}"),
        "To deploy it, set issuer and sign_in.founders in doorward.toml, add a sign-in provider's",
        &format!("settings to {SECRETS_FILE}, and run:"),
        &format!("  {}", host.deploy_command),
        &format!("Git ignores {SECRETS_FILE}. Back it up: every token depends on its secret."),
    ]))
}

impl HostProfile {
    /// Returns the name and contents of both environment files. Development gets a separate root
    /// secret, so that its tokens are invalid in production.
    fn generate_private_files(&self) -> CliResult<[(&'static str, String); 2]> {
        let format_setting =
            |name, value: &str| format!("{}DOORWARD_{name}={value}\n", self.variable_prefix);
        let development = format_setting("SECRET", &generate_secret()?)
            + &format_setting("ISSUER", LOCAL_ISSUER)
            + &format_setting("LOCAL_SIGN_IN", "true");
        Ok([
            (SECRETS_FILE, format_setting("SECRET", &generate_secret()?)),
            (self.development_env_file, development),
        ])
    }

    /// Creates `.gitignore` in `output_directory`, or appends to the existing one.
    fn append_gitignore(&self, output_directory: &Path) -> io::Result<()> {
        fs::create_dir_all(output_directory)?;
        let mut file =
            File::options().create(true).append(true).open(output_directory.join(".gitignore"))?;
        if file.metadata()?.len() > 0 {
            writeln!(file)?;
        }
        [SECRETS_FILE, self.development_env_file]
            .iter()
            .chain(self.state_directories)
            .try_for_each(|name| writeln!(file, "/{name}"))
    }
}

fn generate_secret() -> CliResult<String> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(|error| {
        ExitKind::System.with_message(format!("cannot generate a secret: {error}"))
    })?;
    Ok(hex::encode(bytes))
}

/// Creates the file at `path`, with mode 0600 on Unix if `is_private` is set. It fails if the file
/// exists.
#[cfg_attr(not(unix), expect(unused_variables))]
fn create_file(path: &Path, contents: &[u8], is_private: bool) -> io::Result<()> {
    path.parent().map(fs::create_dir_all).transpose()?;
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, if is_private { 0o600 } else { 0o666 });
    options.write(true).create_new(true).open(path)?.write_all(contents)
}
