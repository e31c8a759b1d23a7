//! Rejects a door or a rule that no request can reach, because its author expects it to have an
//! effect.

use super::Policy;
use super::error::{KeyPath, ValidationError};
use crate::door::{Door, Protocol, Route, Target, a2a};
use crate::reserved_paths::is_reserved_path;
use alloc::format;
use alloc::string::String;

/// Checks that some request reaches each MCP door, A2A door and HTTP route. A path for which
/// `is_own_path` is true reaches no door. A route at such a path is valid, because a later version
/// with more paths of its own must still load; [`Policy::is_route_reachable`] reports it.
pub(super) fn check_paths(
    policy: &Policy,
    is_own_path: &dyn Fn(&str) -> bool,
) -> Result<(), ValidationError> {
    for door in policy.doors() {
        let make_key = || KeyPath::ROOT.join("doors").join(&door.path);
        let find_owner = |rest: &str| find_other_owner(policy, door, rest, is_own_path);
        let Protocol::Http(routes) = &door.protocol else {
            let card_path = matches!(door.protocol, Protocol::A2a).then_some(a2a::CARD_PATH);
            for rest in [""].into_iter().chain(card_path) {
                if let Some(owner) = find_owner(rest) {
                    let problem = format!("{owner} takes every request for {}{rest}", door.path);
                    return Err(make_key().create_error(problem, "move the door to another path"));
                }
            }
            continue;
        };
        for (route, rule) in routes.list_rules() {
            // The error names the owner of the last sample path, if no sample reaches the route.
            let mut paths = routes.list_sample_paths(route, rule.is_none());
            let find_owner = |rest: &str| find_other_owner(policy, door, rest, &|_| false);
            let owner = paths.try_fold("a more specific route".into(), |_, path| find_owner(&path));
            if let Some(owner) = owner {
                return Err(make_key().join("routes").join(&route.key).create_error(
                    format!(
                        "{owner} takes every request for {}{route}, so this rule never applies",
                        door.path
                    ),
                    "remove the rule, or move it or the door to another path",
                ));
            }
        }
    }
    Ok(())
}

impl Policy {
    /// Returns whether any request reaches `route` of `door`, given the server's own paths.
    pub fn is_route_reachable(&self, door: &Door, route: &Route) -> bool {
        let Protocol::Http(routes) = &door.protocol else { return false };
        routes
            .list_sample_paths(route, true)
            .any(|rest| find_other_owner(self, door, &rest, &is_reserved_path).is_none())
    }
}

/// Describes what handles a request for `rest` under `door`, or returns `None` if `door` does.
fn find_other_owner(
    policy: &Policy,
    door: &Door,
    rest: &str,
    is_own_path: &dyn Fn(&str) -> bool,
) -> Option<String> {
    let path = format!("{}{rest}", door.path);
    match policy.match_door(&path) {
        _ if is_own_path(&path) => Some("Doorward itself".into()),
        Some((found, _)) if found.path == door.path => None,
        Some((found, _)) => Some(format!("the door {}", found.path)),
        None => Some("a longer door with a similar path".into()),
    }
}

/// Checks that each tool rule of a built-in service matches one of its tools. Otherwise a
/// misspelled `deny` beside a wildcard would leave the tool allowed.
pub(super) fn check_builtin_tools(policy: &Policy) -> Result<(), ValidationError> {
    for door in policy.doors() {
        let (Protocol::Mcp(mcp), Target::Builtin(builtin)) = (&door.protocol, &door.target) else {
            continue;
        };
        let tools = builtin.list_tools();
        let matches_tool = |pattern: &String| match pattern.strip_suffix('*') {
            Some(prefix) => tools.iter().any(|tool| tool.starts_with(prefix)),
            None => tools.contains(&pattern.as_str()),
        };
        if let Some((pattern, _)) =
            mcp.tools.list_patterns().find(|(pattern, _)| !matches_tool(pattern))
        {
            return Err(KeyPath::ROOT
                .join("doors")
                .join(&door.path)
                .join("tools")
                .join(&pattern)
                .create_error(
                    format!("the built-in service \"{}\" has no such tool", builtin.as_str()),
                    format!("remove the rule, or use one of {}", tools.join(", ")),
                ));
        }
    }
    Ok(())
}
