//! The built-in `setup` service and its one tool, `project_plan`.

use crate::api::me::MeResponse;
use crate::api::repository::link::RepositoryLink;
use crate::context::RequestContext;
use crate::gateway::mcp::builtin::{ToolArguments, ToolError, ToolServer, define_read_only_tool};
use crate::paths;
use async_trait::async_trait;
use doorward_policy::access::{AccessQueryRef, CredentialView, Endpoint};
use doorward_policy::door::{Door, Target};
use doorward_policy::repository_link::LINK_SCOPE;
use doorward_policy::time::duration_from_days;
use doorward_store::authorization::Caller;
use doorward_store::repository_links::ListLinks;
use serde::Serialize;
use serde_json::{Value, json};
use std::time::Duration;

const TOOL_NAME: &str = doorward_policy::door::SETUP_TOOL;
const INSTRUCTIONS: &str =
    "Call project_plan to see what your credential can reach, and what to set up next.";
const RENEWAL_WINDOW: Duration = duration_from_days(14);

/// Reports what a credential can access, and the next setup step.
pub struct SetupServer;

#[async_trait(?Send)]
impl ToolServer for SetupServer {
    fn get_instructions(&self) -> &'static str {
        INSTRUCTIONS
    }

    fn list_tools(&self) -> Vec<Value> {
        vec![define_tool()]
    }

    async fn call_tool(
        &self,
        ctx: &RequestContext,
        tool: &str,
        arguments: &ToolArguments,
        caller: Option<&Caller>,
    ) -> Result<Value, ToolError> {
        let caller = caller.filter(|_| tool == TOOL_NAME).ok_or(ToolError::UnknownTool)?;
        arguments.check_empty()?;
        let (organization, project) = (caller.organization.id.clone(), caller.project.id.clone());
        let links = ctx.store.execute(ListLinks { organization, project }).await?;
        Ok(json!(create_plan(ctx, caller, links.into_iter().map(RepositoryLink::from).collect())))
    }
}

fn define_tool() -> Value {
    let description = "Reports what is set up for your credential and its project, and what to do next. It changes nothing.";
    define_read_only_tool(
        TOOL_NAME,
        "Project plan",
        description,
        json!({ "type": "object", "properties": {}, "additionalProperties": false }),
    )
}

#[derive(Serialize)]
struct ProjectPlan {
    /// The detail of the first step that is not done.
    next: Option<String>,
    steps: Vec<PlanStep>,
    doors: Vec<DoorAccess>,
    /// The repositories that are linked to the project.
    links: Vec<RepositoryLink>,
    #[serde(flatten)]
    caller: MeResponse,
}

#[derive(Serialize)]
struct PlanStep {
    id: &'static str,
    done: bool,
    detail: String,
}

/// The scopes that the credential can and cannot use at one door.
#[derive(Serialize)]
struct DoorAccess {
    url: String,
    upstream: bool,
    usable_scopes: Vec<String>,
    missing_scopes: Vec<String>,
}

fn create_plan(ctx: &RequestContext, caller: &Caller, links: Vec<RepositoryLink>) -> ProjectPlan {
    let doors: Vec<DoorAccess> = ctx
        .policy()
        .doors()
        .iter()
        .filter(|door| !door.is_anonymous() && door.serves_organization(&caller.organization.id))
        .map(|door| get_door_access(ctx, caller, door))
        .collect();
    let mut steps = vec![
        create_scopes_step(caller),
        create_project_step(caller),
        create_expiry_step(ctx, caller),
        create_service_step(ctx, &doors),
    ];
    // A deployment that does not define the scope has no use for links.
    let supports_links = ctx.policy().scopes.all().iter().any(|scope| scope.name == LINK_SCOPE);
    steps.extend(supports_links.then(|| create_link_step(ctx, &links)));
    let next = steps.iter().find(|step| !step.done).map(|step| step.detail.clone());
    ProjectPlan { next, steps, doors, links, caller: caller.into() }
}

fn get_door_access(ctx: &RequestContext, caller: &Caller, door: &Door) -> DoorAccess {
    let policy = ctx.policy();
    let view = CredentialView::new(policy, &caller.credential, Some(&caller.approver.membership));
    let is_usable = |scope: &str| {
        let endpoint = Endpoint::Resource(&door.path);
        let query =
            AccessQueryRef { endpoint, scope: Some(scope), organization: None, project: None };
        policy.authorize(&view, &query, ctx.now).is_ok()
    };
    let (usable_scopes, missing_scopes) = door
        .list_required_scopes()
        .into_iter()
        .map(String::from)
        .partition(|scope| is_usable(scope));
    let upstream = matches!(door.target, Target::Upstream(_));
    DoorAccess { url: ctx.settings.build_url(&door.path), upstream, usable_scopes, missing_scopes }
}

fn create_scopes_step(caller: &Caller) -> PlanStep {
    let granted = caller.credential.grant.scopes.iter();
    let lost_scopes: Vec<&str> =
        granted.filter(|scope| !caller.scopes.contains(scope)).map(String::as_str).collect();
    let detail = match lost_scopes.join(", ") {
        lost_scopes if lost_scopes.is_empty() => {
            format!("Every approved scope is in effect: {}.", caller.scopes.join(", "))
        }
        lost_scopes => format!(
            "Ask an admin about {lost_scopes}: the approver's current role, {}, does not include it.",
            caller.approver.membership.role
        ),
    };
    PlanStep { id: "scopes", done: lost_scopes.is_empty(), detail }
}

fn create_project_step(caller: &Caller) -> PlanStep {
    let bound_project = caller.credential.grant.project.as_ref();
    let detail = match bound_project {
        Some(project) => format!("The credential is restricted to the project {project}."),
        None => "The credential reaches every project. If you need only one, get a credential for that one and revoke this.".into(),
    };
    PlanStep { id: "project", done: bound_project.is_some(), detail }
}

fn create_expiry_step(ctx: &RequestContext, caller: &Caller) -> PlanStep {
    let remaining = ctx.now.duration_until(caller.credential.expires_at);
    // With a short credential lifetime, a new credential would otherwise be due for renewal
    // immediately.
    let is_done =
        remaining > RENEWAL_WINDOW.min(duration_from_days(ctx.policy().limits.credential_days) / 4);
    let expiry_text = format!("The credential expires in {} hours", remaining.as_secs() / 3600);
    let detail = if is_done {
        format!(
            "The credential is valid for {} more days.",
            remaining.as_secs().div_ceil(duration_from_days(1).as_secs())
        )
    } else {
        format!(
            "{expiry_text} and cannot be refreshed. Get a new one: {}",
            ctx.settings.build_url(paths::AUTH_MD)
        )
    };
    PlanStep { id: "expiry", done: is_done, detail }
}

fn create_service_step(ctx: &RequestContext, doors: &[DoorAccess]) -> PlanStep {
    let mut upstreams = doors.iter().filter(|door| door.upstream);
    let usable_door = upstreams.clone().find(|door| !door.usable_scopes.is_empty());
    let detail = match (usable_door, upstreams.next()) {
        (Some(door), _) => format!("The credential can call {}. {} says more.", door.url, ctx.settings.build_url(paths::OPENAPI)),
        (None, Some(door)) => format!("To call {}, get a credential for that resource with any of: {}.", door.url, door.missing_scopes.join(", ")),
        (None, None) => "No service is open to this organization yet. The operator adds a door with an upstream to doorward.toml.".into(),
    };
    PlanStep { id: "service", done: usable_door.is_some(), detail }
}

fn create_link_step(ctx: &RequestContext, links: &[RepositoryLink]) -> PlanStep {
    let detail = match links {
        [] => format!(
            "No repository is linked. In one, a member runs `doorward login --url {}` and `doorward link`.",
            ctx.settings.issuer
        ),
        [RepositoryLink { repository, root, snapshot, .. }] => {
            format!("{repository} (root {root}) is linked, at the commit {}.", snapshot.commit)
        }
        _ => format!("{} repositories or roots are linked.", links.len()),
    };
    PlanStep { id: "link", done: !links.is_empty(), detail }
}
