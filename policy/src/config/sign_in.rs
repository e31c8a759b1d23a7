//! Compiles `[sign_in]`.

use super::error::{KeyPath, ValidationError};
use super::file;
use super::roles::check_role_defined;
use crate::id::OrganizationId;
use crate::role::Role;
use crate::sign_in::{EmailPattern, JoinRule, SignInRules};
use crate::table::Table;
use alloc::format;
use alloc::vec::Vec;

/// Returns whether an organization id has a valid format.
pub(super) type IdValidator = fn(&OrganizationId) -> bool;

pub(super) fn compile_sign_in(
    raw: file::RawSignIn,
    roles: &Table<Role>,
    is_valid_id: IdValidator,
) -> Result<SignInRules, ValidationError> {
    let section = KeyPath::ROOT.join("sign_in");
    let mut joins: Vec<JoinRule> = Vec::new();
    for (entry, join) in raw.join {
        let key = section.join("join").join(&entry);
        check_role_defined(&key.join("role"), &join.role, roles)?;
        let organization =
            parse_organization_id(&key.join("organization"), &join.organization, is_valid_id)?;
        let pattern = parse_email_pattern(&key, &entry)?;
        if joins.iter().any(|other| other.pattern == pattern && other.organization == organization)
        {
            return Err(key.create_error(
                "another entry has the same email pattern and organization",
                "keep only one of the two",
            ));
        }
        let index = joins.partition_point(|earlier| earlier.pattern <= pattern);
        joins.insert(index, JoinRule { pattern, organization, role: join.role });
    }
    Ok(SignInRules {
        creators: section.join("founders").parse_entries(&raw.founders, parse_email_pattern)?,
        allowed: section.join("allow").parse_entries(&raw.allow, parse_email_pattern)?,
        join_rules: joins,
        cancelled_suspension_ids: raw.lifted,
    })
}

fn parse_email_pattern(key: &KeyPath, entry: &str) -> Result<EmailPattern, ValidationError> {
    EmailPattern::parse(entry).ok_or_else(|| {
        let hint = r#"write an address, a domain as "@example.com", or "*""#;
        key.create_error(format!("\"{entry}\" is not a valid email pattern"), hint)
    })
}

pub(super) fn parse_organization_id(
    key: &KeyPath,
    text: &str,
    is_valid_id: IdValidator,
) -> Result<OrganizationId, ValidationError> {
    let text = text.trim();
    let id = OrganizationId::new(text);
    let has_valid_characters = text.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    if text.is_empty() || !has_valid_characters || !is_valid_id(&id) {
        let problem = format!("\"{text}\" is not an organization id");
        return Err(key.create_error(problem, "copy the id from /console"));
    }
    Ok(id)
}
