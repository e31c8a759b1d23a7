//! Loads `doorward.toml` with the same validation as a deployment.

use crate::error::{CliResult, ExitKind};
use crate::text_file::TextFile;
use doorward_policy::Policy;
use doorward_workspace::AssetTypes;

/// The default name of the configuration file.
pub const FILE_NAME: &str = "doorward.toml";

/// Compiles `file`, and fails with the first error that would keep a deployment from starting. The
/// values of secrets are not checked, because only the deployment has them.
pub fn load_policy(file: &TextFile) -> CliResult<Policy> {
    Policy::from_server_toml(&file.text)
        .and_then(|policy| AssetTypes::from_toml(&file.text).map(|_| policy))
        .map_err(|error| ExitKind::Invalid.with_message(format!("{}, {error}", file.name)))
}
