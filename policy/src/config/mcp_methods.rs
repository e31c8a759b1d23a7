//! Compiles the `methods` table of an MCP door.

use super::doors::compile_rule;
use super::error::{KeyPath, ValidationError};
use super::file;
use crate::budget::LimitKind;
use crate::door::{MethodRules, PatternError};
use crate::scope::ScopeRegistry;
use crate::table::Table;
use alloc::format;

pub(super) fn compile_method_rules(
    key: &KeyPath,
    table: &Option<Table<file::RawRule>>,
    scopes: &ScopeRegistry,
) -> Result<MethodRules, ValidationError> {
    let mut rules = MethodRules::new();
    for (pattern, raw_rule) in table.iter().flat_map(Table::entries) {
        let key = key.join(pattern);
        rules.insert(pattern, compile_rule(&key, raw_rule, LimitKind::Write, scopes)?).map_err(
            |error| match error {
                PatternError::Malformed => key.create_error(
                    "no method can match this pattern",
                    r#"write a method name, or a prefix with one * at its end, like "resources/*""#,
                ),
                PatternError::Reserved(method) => key.create_error(
                    format!(
                        "this rule would not apply to {method}, which tools and listing decide"
                    ),
                    "remove it, or name only other methods",
                ),
            },
        )?;
    }
    Ok(rules)
}
