//! The operations that match a request to a door's rules and filter a tool list.

use super::OperationResult;
use crate::args::args;
use crate::call::Call;
use crate::response::{RequestError, Response};
use alloc::string::String;
use alloc::vec::Vec;
use doorward_policy::Policy;
use doorward_policy::budget::LimitKind;
use doorward_policy::door::{CALL_TOOL, Door, McpRules, Protocol, Requirement, Rule};
use doorward_policy::strict_de::StrictValue;

pub fn match_route(policy: &Policy, args: &StrictValue) -> OperationResult {
    args!(args => "method" as method: String, "path" as path: String);
    let Some((door @ Door { protocol: Protocol::Http(routes), .. }, rest)) =
        policy.match_door(&path)
    else {
        return Ok(reject_unmatched());
    };
    Ok(match routes.find_route(&method, rest) {
        Ok(Some(route_match)) => build_query_response(
            &door.path,
            Some(route_match.rule),
            route_match.organization,
            route_match.project,
        ),
        Ok(None) => reject_unmatched(),
        Err(error) => Response::new_rejection("ambiguous_path", &error),
    })
}

pub fn match_tool(policy: &Policy, args: &StrictValue) -> OperationResult {
    args!(args => "door" as door: String, "name" as name: String);
    Ok(match get_mcp_rules(policy, &door)?.get_requirement(CALL_TOOL, Some(&name)) {
        Requirement::Rule(rule) => build_query_response(&door, Some(rule), None, None),
        Requirement::Credential(_) => build_query_response(&door, None, None, None),
        Requirement::Denied => reject_unmatched(),
    })
}

pub fn filter_tools(policy: &Policy, args: &StrictValue) -> OperationResult {
    args!(args =>
        "door" as door: String,
        "tools" as tools: Vec<String>,
        "scopes" as scopes: Vec<String>,
    );
    let mut tools = tools;
    let (door, scopes) = (get_mcp_rules(policy, &door)?, policy.scopes.build_set(&scopes));
    tools.retain(|tool| policy.is_tool_visible(door, tool, &scopes));
    Ok(Response::new_success().with_field("tools", &tools))
}

fn get_mcp_rules<'a>(policy: &'a Policy, path: &str) -> Result<&'a McpRules, RequestError> {
    match policy.get_door(path) {
        Some(Door { protocol: Protocol::Mcp(mcp), .. }) => Ok(mcp),
        _ => Err(RequestError::from_argument(
            "door",
            &"must be the path of one of the policy's MCP doors",
        )),
    }
}

/// Returns the query and the cost for a matched request. `rule` is `None` at an anonymous door.
fn build_query_response(
    door: &str,
    rule: Option<&Rule>,
    organization: Option<String>,
    project: Option<String>,
) -> Response {
    let (door, scope) = (Some(door.into()), rule.map(|rule| rule.scope.clone()));
    Response::new_success()
        .with_field("call", &Call { door, scope, organization, project })
        .with_field("cost", &rule.map_or(LimitKind::Read, |rule| rule.cost))
}

fn reject_unmatched() -> Response {
    Response::new_rejection("no_rule", &"no rule allows this request")
}
