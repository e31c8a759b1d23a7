//! Compiles `[roles]`.

use super::error::{KeyPath, ValidationError, format_choices};
use super::{file, scopes};
use crate::role::{OWNER, Role};
use crate::scope::ScopeRegistry;
use crate::table::Table;
use alloc::format;

const MAX_ROLES: usize = 256;

pub(super) fn compile_roles(
    table: &Table<file::RawRole>,
    scopes: &ScopeRegistry,
) -> Result<Table<Role>, ValidationError> {
    let section = KeyPath::ROOT.join("roles");
    if table.get(OWNER).is_none() {
        let hint = r#"add owner = { scopes = ["<scope>"], admin = true } to [roles]"#;
        return Err(section
            .join(OWNER)
            .create_error("this role is required for the creator of an organization", hint));
    }
    if table.entries().len() > MAX_ROLES {
        return Err(
            section.create_error("there are too many roles", format!("define at most {MAX_ROLES}"))
        );
    }
    let mut roles = Table::default();
    for name in table.keys() {
        compile_role(name, table, scopes, &mut roles, 0)?;
    }
    Ok(roles)
}

/// Compiles the role `name` into `compiled_roles`, after the role that it extends.
fn compile_role(
    name: &str,
    table: &Table<file::RawRole>,
    scopes: &ScopeRegistry,
    compiled_roles: &mut Table<Role>,
    depth: usize,
) -> Result<Role, ValidationError> {
    let (None, Some(raw)) = (compiled_roles.get(name), table.get(name)) else {
        return Ok(compiled_roles.get(name).cloned().unwrap_or_default());
    };
    let key = KeyPath::ROOT.join("roles").join(name);
    let base = match &raw.extends {
        None => Role::default(),
        Some(_) if depth > table.entries().len() => {
            return Err(key
                .join("extends")
                .create_error("these roles extend each other in a cycle", "remove one extends"));
        }
        Some(base) => {
            check_role_defined(&key.join("extends"), base, table)?;
            compile_role(base, table, scopes, compiled_roles, depth + 1)?
        }
    };
    if base.is_admin && raw.admin == Some(false) {
        let hint = "remove this key, or extend a role that is not an admin";
        return Err(key
            .join("admin")
            .create_error("a role that extends an admin role is always an admin role", hint));
    }
    let compiled = Role {
        max_scopes: scopes::compile_scope_list(&key.join("scopes"), &raw.scopes, scopes)?
            .union(&base.max_scopes),
        is_admin: raw.admin.unwrap_or(base.is_admin),
        extends: raw.extends.clone(),
    };
    compiled_roles.insert(name.into(), compiled.clone());
    Ok(compiled)
}

pub(super) fn check_role_defined<T>(
    key: &KeyPath,
    name: &str,
    roles: &Table<T>,
) -> Result<(), ValidationError> {
    if roles.get(name).is_some() {
        return Ok(());
    }
    Err(key.create_error(
        format!("there is no role \"{name}\""),
        format!("add it to [roles]{}", format_choices(roles.keys())),
    ))
}
