//! `doorward check`: validates a configuration and prints the roles that can use each rule.

use crate::access_report::{AccessReport, EndpointReport, RuleAccess};
use crate::config;
use crate::error::CliResult;
use crate::output::{CommandOutput, format_table};
use crate::root::RootArgument;
use crate::text_file::TextFile;
use doorward_policy::sign_in::{EmailPattern, JoinRule, SignInRules};
use serde_json::{Map, json};
use std::collections::BTreeSet;
use std::path::PathBuf;

/// The arguments of `doorward check`.
#[derive(clap::Args)]
pub struct Arguments {
    /// The configuration, or - for standard input [default: the nearest doorward.toml]
    file: Option<PathBuf>,
}

/// Loads the configuration and returns its access report.
pub fn run_check(Arguments { file }: Arguments) -> CliResult<CommandOutput> {
    let file = match file {
        Some(file) => file,
        None => RootArgument::default().resolve_directory()?.join(config::FILE_NAME),
    };
    let file = TextFile::open(&file)?;
    let policy = config::load_policy(&file)?;
    let report = AccessReport::new(&policy);
    let (doors, resources) = (report.describe_doors(), report.describe_resources());
    let secrets = BTreeSet::from_iter(policy.list_secret_names());

    let SignInRules { creators, allowed, join_rules, .. } = &policy.sign_in;
    let [founders, allow] = [creators, allowed]
        .map(|entries| Vec::from_iter(entries.iter().map(EmailPattern::to_string)));
    let describe_join = |JoinRule { pattern, organization, role }: &JoinRule| {
        (pattern.to_string(), json!({ "organization": organization, "role": role }))
    };
    let join: Map<_, _> = join_rules.iter().map(describe_join).collect();
    let sign_in_rows = [
        ["Founders".into(), join_names(&founders, "nobody, so no organization can be created")],
        [
            "Others who may sign in".into(),
            join_names(allow.iter().chain(join.keys()), "those invited"),
        ],
        ["Secrets that it names".into(), join_names(&secrets, "none")],
    ];
    let json = json!({
        "valid": true,
        "digest": policy.digest(),
        "sign_in": { "founders": founders, "allow": allow, "join": join },
        "secrets": secrets,
        "doors": doors,
        "resources": resources,
    });
    Ok(CommandOutput::new(json)
        .with_lines([format!("{} is valid.", file.name), String::new()])
        .with_lines(format_table(&sign_in_rows))
        .with_lines(doors.iter().chain(&resources).flat_map(EndpointReport::format_lines)))
}

impl EndpointReport<'_> {
    fn format_lines(&self) -> Vec<String> {
        let Self { location, kind, target, anonymous, organizations, rules } = self;
        let organization_suffix = organizations.map(|ids| join_names(ids, "none"));
        let organization_suffix = organization_suffix
            .map(|ids| format!(", for the organizations {ids}"))
            .unwrap_or_default();
        let mut lines =
            vec![String::new(), format!("{location} ({kind}): {target}{organization_suffix}")];
        lines.extend(anonymous.then(|| "  anyone, with no credential".into()));
        lines.extend(format_table(&rules.iter().map(format_rule_row).collect::<Vec<_>>()));
        lines
    }
}

fn format_rule_row(
    RuleAccess { call, scope, denied, cost, roles, note }: &RuleAccess,
) -> [String; 4] {
    let scope = scope.as_deref().unwrap_or(if *denied { "(denied)" } else { "(no scope)" });
    let cost = cost.map_or("-", |cost| cost.as_str());
    let note = note.map(|note| format!(" ({note})")).unwrap_or_default();
    [format!("  {call}"), scope.into(), cost.into(), join_names(roles, "nobody") + &note]
}

/// Joins `names` with commas, or returns `fallback` if there are none.
fn join_names(names: impl IntoIterator<Item: AsRef<str>>, fallback: &str) -> String {
    let names: Vec<String> = names.into_iter().map(|name| name.as_ref().into()).collect();
    if names.is_empty() { fallback.into() } else { names.join(", ") }
}
