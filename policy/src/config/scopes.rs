//! Compiles `[scopes]`, and resolves the scope names in the other tables.

use super::error::{KeyPath, ValidationError, format_choices};
use super::file;
use crate::scope::{Scope, ScopeRegistry, ScopeSet};
use crate::table::Table;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

const MAX_SCOPES: usize = 4096;
const MAX_NAME_LENGTH: usize = 128;

pub(super) fn compile_scopes(
    table: Table<file::RawScope>,
) -> Result<ScopeRegistry, ValidationError> {
    let section = KeyPath::ROOT.join("scopes");
    if table.entries().len() > MAX_SCOPES {
        return Err(section
            .create_error("there are too many scopes", format!("define at most {MAX_SCOPES}")));
    }
    let scopes = table
        .entries()
        .iter()
        .map(|(name, raw)| compile_scope(&section.join(name), name, raw, &table));
    scopes.collect::<Result<_, _>>().map(ScopeRegistry::new)
}

fn compile_scope(
    key: &KeyPath,
    name: &str,
    raw: &file::RawScope,
    table: &Table<file::RawScope>,
) -> Result<Scope, ValidationError> {
    // These are the characters of RFC 6749 section 3.3 without the comma, which some clients use as
    // a separator.
    let is_valid_character = |c: char| c.is_ascii_graphic() && !"\"\\,".contains(c);
    if !(1..=MAX_NAME_LENGTH).contains(&name.len()) || !name.chars().all(is_valid_character) {
        let hint = format!(
            "use up to {MAX_NAME_LENGTH} ASCII characters, without spaces, commas, quotes or \
             backslashes"
        );
        return Err(key.create_error("this is not a valid scope name", hint));
    }
    let description = raw.description.split_whitespace().collect::<Vec<_>>().join(" ");
    if description.is_empty() {
        let hint = "say what the scope lets an agent do";
        return Err(key.join("description").create_error("the description is empty", hint));
    }
    let implies = key.join("implies").parse_entries(&raw.implies, |key, implied| {
        if !raw.admin && table.get(implied).is_some_and(|other| other.admin) {
            let problem = format!("\"{implied}\" is an admin scope, and \"{name}\" is not");
            return Err(key.create_error(problem, "remove it, or set admin = true here too"));
        }
        table
            .find_index(implied)
            .map_err(|_| create_unknown_scope_error(key, implied, table.keys()))
    })?;
    Ok(Scope { name: name.into(), description, is_admin: raw.admin, implies })
}

/// Checks that `name`, the value at `key`, is a defined scope.
pub(super) fn check_scope_defined(
    key: &KeyPath,
    name: &str,
    scopes: &ScopeRegistry,
) -> Result<(), ValidationError> {
    match scopes.find_index(name) {
        Some(_) => Ok(()),
        None => {
            Err(create_unknown_scope_error(key, name, scopes.all().iter().map(|scope| &scope.name)))
        }
    }
}

/// Returns the scopes in the array at `key`, and every scope that they imply.
pub(super) fn compile_scope_list(
    key: &KeyPath,
    names: &[String],
    scopes: &ScopeRegistry,
) -> Result<ScopeSet, ValidationError> {
    key.parse_entries(names, |key, name| check_scope_defined(key, name, scopes))?;
    Ok(scopes.expand_implied(scopes.build_set(names)))
}

fn create_unknown_scope_error<'a>(
    key: &KeyPath,
    name: &str,
    defined: impl IntoIterator<Item = &'a String>,
) -> ValidationError {
    key.create_error(
        format!("there is no scope \"{name}\""),
        format!("add it to [scopes]{}", format_choices(defined)),
    )
}
