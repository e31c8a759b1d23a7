//! Computes which roles can use each rule. It reads the compiled policy, not the configuration's
//! text, so the report shows what a deployment enforces.

use doorward_policy::Policy;
use doorward_policy::approval::ScopeCoverage;
use doorward_policy::budget::LimitKind;
use doorward_policy::credential::CredentialKind;
use doorward_policy::door::{Door, Protocol, Requirement, Route, Rule, Target, a2a};
use doorward_policy::id::OrganizationId;
use doorward_policy::resource::ListedResource;
use serde::Serialize;

/// A door or a listed resource. The serialized field names are keys of `check --json`.
#[derive(Serialize)]
pub struct EndpointReport<'a> {
    /// The door's path or the resource's URL.
    #[serde(rename = "at")]
    pub location: &'a str,
    /// `http`, `mcp`, `a2a` or `resource`.
    pub kind: &'a str,
    /// The upstream URL with its query redacted, or a description of the service.
    pub target: String,
    /// Whether requests need no credential.
    pub anonymous: bool,
    /// The organizations that may use it, or `None` for all.
    pub organizations: Option<&'a Vec<OrganizationId>>,
    pub rules: Vec<RuleAccess<'a>>,
}

/// The access requirements of one rule.
#[derive(Serialize)]
pub struct RuleAccess<'a> {
    /// The route, tool or method that the rule matches.
    pub call: String,
    /// `None` if the call is denied or requires no scope.
    pub scope: Option<String>,
    /// Whether the call is denied to every caller.
    pub denied: bool,
    /// The rate limit that the call is charged to, if any.
    pub cost: Option<LimitKind>,
    /// The roles that can approve a credential for the call.
    pub roles: Vec<&'a str>,
    /// A qualification that the other fields cannot express.
    pub note: Option<&'static str>,
}

/// Builds the [`EndpointReport`]s of one configuration.
pub struct AccessReport<'a> {
    policy: &'a Policy,
    /// All role names, in ascending order of scope count.
    roles: Vec<&'a str>,
}

impl<'a> AccessReport<'a> {
    /// Creates a report over `policy`.
    pub fn new(policy: &'a Policy) -> Self {
        let mut roles: Vec<_> = policy.list_roles().collect();
        roles.sort_by_cached_key(|(_, role)| policy.scopes.list_scopes(&role.max_scopes).count());
        Self { policy, roles: roles.into_iter().map(|(name, _)| name).collect() }
    }

    /// Describes each door, in order of path.
    pub fn describe_doors(&self) -> Vec<EndpointReport<'a>> {
        let describe_door = |door: &'a Door| EndpointReport {
            location: &door.path,
            kind: match door.protocol {
                Protocol::Http(_) => "http",
                Protocol::Mcp(_) => "mcp",
                Protocol::A2a => "a2a",
            },
            target: match &door.target {
                Target::Upstream(upstream) if upstream.query.is_empty() => upstream.url.to_string(),
                Target::Upstream(upstream) => format!("{}?[redacted]", upstream.url),
                Target::Builtin(builtin) => format!("built-in {}", builtin.as_str()),
            },
            anonymous: door.is_anonymous(),
            organizations: door.organizations.as_ref(),
            rules: self.describe_rules(door),
        };
        self.policy.doors().iter().map(describe_door).collect()
    }

    /// Describes each listed resource, with one rule for each of its scopes.
    pub fn describe_resources(&self) -> Vec<EndpointReport<'a>> {
        let describe_resource = |resource: &'a ListedResource| EndpointReport {
            location: &resource.url,
            kind: "resource",
            target: "a service that checks tokens by introspection".into(),
            anonymous: false,
            organizations: None,
            rules: (self.policy.scopes.list_scopes(&resource.scopes))
                .map(|scope| self.describe_scope(scope.description.clone(), &scope.name, None))
                .collect(),
        };
        self.policy.resources.iter().map(describe_resource).collect()
    }

    fn describe_rules(&self, door: &Door) -> Vec<RuleAccess<'a>> {
        let describe_rule = |call, rule: Option<&Rule>| {
            self.describe_requirement(call, rule.map_or(Requirement::Denied, Requirement::Rule))
        };
        match &door.protocol {
            Protocol::Http(routes) => {
                let describe_route = |(route, rule): (&Route, _)| {
                    let call = format!("{} {}{route}", route.method, door.path);
                    if self.policy.is_route_reachable(door, route) {
                        return describe_rule(call, rule);
                    }
                    let note = Some("this rule never applies: the path is one of Doorward's own");
                    RuleAccess {
                        call,
                        scope: None,
                        denied: false,
                        cost: None,
                        roles: Vec::new(),
                        note,
                    }
                };
                routes.list_rules().map(describe_route).collect()
            }
            Protocol::Mcp(mcp) if mcp.is_anonymous => Vec::new(),
            Protocol::Mcp(mcp) => {
                let tools = (mcp.tools.list_patterns())
                    .map(|(pattern, rule)| describe_rule(format!("tool {pattern}"), rule));
                let has_methods =
                    !matches!(door.target, Target::Builtin(builtin) if builtin.has_only_tools());
                let methods = mcp.list_methods().into_iter().filter(|_| has_methods).map(
                    |(pattern, requirement)| {
                        let report =
                            self.describe_requirement(format!("method {pattern}"), requirement);
                        let is_public = !report.denied
                            && report.scope.is_none()
                            && mcp.allows_anonymous_method(pattern);
                        RuleAccess {
                            note: is_public.then_some("also with no credential").or(report.note),
                            ..report
                        }
                    },
                );
                tools.chain(methods).collect()
            }
            Protocol::A2a => [
                ("read tasks", a2a::Operation::Get),
                ("start and cancel tasks", a2a::Operation::Send),
            ]
            .map(|(call, operation)| describe_rule(call.into(), Some(&operation.get_rule())))
            .into(),
        }
    }

    fn describe_requirement(&self, call: String, requirement: Requirement) -> RuleAccess<'a> {
        let (denied, cost, roles) = match requirement {
            Requirement::Rule(rule) => {
                return self.describe_scope(call, &rule.scope, Some(rule.cost));
            }
            Requirement::Credential(cost) => (false, cost, self.roles.clone()),
            Requirement::Denied => (true, None, Vec::new()),
        };
        RuleAccess { call, scope: None, denied, cost, roles, note: None }
    }

    fn describe_scope(&self, call: String, scope: &str, cost: Option<LimitKind>) -> RuleAccess<'a> {
        let (policy, required_scopes) = (self.policy, [scope.to_owned()]);
        let can_approve = |role: &&str| {
            matches!(
                policy.compute_coverage(CredentialKind::CliSession, &required_scopes, role),
                ScopeCoverage::Full
            )
        };
        let roles = self.roles.iter().copied().filter(can_approve).collect();
        let note = policy
            .parse_access_request(CredentialKind::OauthClient, [scope])
            .is_err()
            .then_some("only with a cli_session");
        RuleAccess { call, scope: Some(scope.into()), denied: false, cost, roles, note }
    }
}
