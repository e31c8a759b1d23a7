//! Describes routes and doors as OpenAPI operations.

use super::errors::group_errors_by_status;
use super::parameters::{build_path_parameters, build_query_parameters};
use crate::error::ErrorCode;
use crate::gateway;
use crate::http::error_response::{ApiError, ErrorFormat, OAuthError};
use crate::http::extract::{JSON, RequestSpec, SecurityRequirement};
use crate::http::router::{Operation, Route};
use crate::settings::Settings;
use doorward_policy::door::{self, Door, Listing, Protocol, Rule, Target};
use doorward_workspace::AssetTypes;
use doorward_workspace::stage::StageInput;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value, json};
use std::collections::{BTreeMap, BTreeSet};

const SCHEMAS_POINTER: &str = "/components/schemas";
const RPC_MESSAGE_SCHEMA: &str = "JsonRpcMessage";
const RPC_RESPONSE_SCHEMA: &str = "JsonRpcResponse";
const AUTHORIZATION_ERRORS: [ErrorCode; 3] =
    [ErrorCode::Unauthorized, ErrorCode::Forbidden, ErrorCode::RateLimited];

/// Collects the operations of the document and the schemas that they refer to.
pub struct DocumentBuilder {
    /// The operations so far, by path and method.
    pub paths: BTreeMap<String, Map<String, Value>>,
    operation_ids: BTreeSet<String>,
    request_schemas: SchemaGenerator,
    response_schemas: SchemaGenerator,
}

impl DocumentBuilder {
    /// Creates a builder that has no operations.
    pub fn new() -> Self {
        let settings = SchemaSettings::draft2020_12()
            .with(|settings| settings.definitions_path = SCHEMAS_POINTER.into());
        Self {
            paths: BTreeMap::new(),
            operation_ids: BTreeSet::new(),
            request_schemas: settings.clone().into_generator(),
            response_schemas: settings.for_serialize().into_generator(),
        }
    }

    /// Adds one of the server's own routes, as its handler's types describe it.
    pub fn add_server_route(&mut self, settings: &Settings, route: &Route, operation: &Operation) {
        let mut parameters = build_path_parameters(route.path);
        let RequestSpec { security: requirement, query, body } = route.request_spec;
        let (security, authorization_errors): (_, &[ErrorCode]) = match requirement {
            None => (json!([]), &[]),
            Some(SecurityRequirement::Credential(None)) => {
                (json!([{ "bearer": [] }]), &[ErrorCode::Unauthorized, ErrorCode::RateLimited])
            }
            Some(SecurityRequirement::Credential(Some(scope))) => {
                (json!([{ "bearer": [scope] }]), &AUTHORIZATION_ERRORS)
            }
            Some(SecurityRequirement::Tools(tools)) => {
                let rules = settings
                    .policy
                    .find_workspace_rules(tools)
                    .into_iter()
                    .flat_map(|(_, rules)| rules);
                let scopes: BTreeSet<&str> = rules.map(|rule| rule.scope.as_str()).collect();
                (json!([{ "bearer": scopes }, { "oauth": scopes }]), &AUTHORIZATION_ERRORS)
            }
            Some(SecurityRequirement::ResourceSecret) => {
                (json!([{ "resource": [] }]), &[ErrorCode::UnknownResource])
            }
            Some(SecurityRequirement::OperatorSecret) => {
                (json!([{ "operator": [] }]), &[ErrorCode::Unauthorized])
            }
        };
        let parse_errors: &[ErrorCode] = match (query, body) {
            (_, Some(_)) => &[ErrorCode::InvalidRequest, ErrorCode::TooLarge],
            (Some(_), None) => &[ErrorCode::InvalidRequest],
            (None, None) => &[],
        };
        if let Some(schema) = query {
            parameters.extend(build_query_parameters(schema(&mut self.request_schemas).as_value()));
        }
        let body = body.map(|(media_type, schema)| {
            json!({ "required": true, "content": { media_type: { "schema": schema(&mut self.request_schemas) } } })
        });
        let mut responses = self.build_error_responses(
            route.error_format,
            &[parse_errors, authorization_errors, operation.errors].concat(),
        );
        for response_spec in route.response_specs {
            let content = response_spec.content.map(|(media_type, schema)| {
                (media_type, json!({ "schema": schema(&mut self.response_schemas) }))
            });
            let description = response_spec.status.canonical_reason();
            responses.insert(
                response_spec.status.as_str().into(),
                json!({ "description": description, "content": BTreeMap::from_iter(content) }),
            );
        }
        let operation_object = json!({
            "operationId": operation.id,
            "summary": operation.summary,
            "security": security,
            "parameters": parameters,
            "responses": responses,
        });
        self.add_operation(route.path, route.method.as_str(), operation_object, body);
    }

    /// Adds a route of an HTTP door, unless one of the server's own routes has its path.
    pub fn add_http_door_route(
        &mut self,
        settings: &Settings,
        door: &Door,
        route: &door::Route,
        rule: &Rule,
    ) {
        let path = format!("{}{route}", door.path);
        if !gateway::is_routed_to_door(settings, door, &path) {
            return;
        }
        let gateway_errors = [
            ErrorCode::InvalidRequest,
            ErrorCode::NotFound,
            ErrorCode::BadGateway,
            ErrorCode::GatewayTimeout,
        ];
        let mut responses = self.build_error_responses(
            ErrorFormat::Api,
            &[AUTHORIZATION_ERRORS.as_slice(), &gateway_errors].concat(),
        );
        // The upstream's responses can have any status, headers and body, so only the descriptions
        // are kept.
        for response in responses.values_mut() {
            *response = json!({ "description": response.get("description") });
        }
        responses.insert("default".into(), json!({ "description": "The upstream's response" }));
        let operation_object = json!({
            "summary": format!("Requires the scope {}, and is charged as one {}", rule.scope, rule.cost.as_str()),
            "security": [{ "bearer": [rule.scope] }, { "oauth": [rule.scope] }],
            "parameters": build_path_parameters(&path),
            "responses": responses,
        });
        let body = matches!(route.method, "POST" | "PUT" | "PATCH")
            .then(|| json!({ "content": { "*/*": {} } }));
        self.add_operation(&path, route.method, operation_object, body);
    }

    /// Adds the POST operation of an MCP or A2A door.
    pub fn add_rpc_door(&mut self, door: &Door) {
        let scopes = door.list_required_scopes();
        let mut security = vec![json!({ "bearer": scopes }), json!({ "oauth": scopes })];
        match &door.protocol {
            Protocol::Mcp(mcp) if mcp.is_anonymous => security.clear(),
            Protocol::Mcp(mcp) if mcp.listing == Listing::Public => security.push(json!({})),
            _ => {}
        }
        let mut codes = [
            AUTHORIZATION_ERRORS,
            [ErrorCode::InvalidRequest, ErrorCode::NotFound, ErrorCode::TooLarge],
        ]
        .concat();
        let response = json!({ "$ref": format!("#{SCHEMAS_POINTER}/{RPC_RESPONSE_SCHEMA}") });
        let mut content = BTreeMap::from([(JSON, json!({ "schema": response }))]);
        if let Target::Upstream(_) = door.target {
            codes.extend([ErrorCode::Conflict, ErrorCode::BadGateway, ErrorCode::GatewayTimeout]);
            content.insert("text/event-stream", json!({}));
        }
        let error_schema =
            json!({ "anyOf": [self.response_schemas.subschema_for::<ApiError>(), response] });
        let mut responses = group_errors_by_status(
            ErrorFormat::Api,
            &codes,
            &json!({ JSON: { "schema": error_schema } }),
        );
        responses.insert(
            "200".into(),
            json!({ "description": "A JSON-RPC response", "content": content }),
        );
        responses.insert("202".into(), json!({ "description": "A notification was accepted" }));
        let operation_object = json!({ "summary": gateway::describe_door(door), "security": security, "responses": responses });
        let message = json!({ JSON: { "schema": { "$ref": format!("#{SCHEMAS_POINTER}/{RPC_MESSAGE_SCHEMA}") } } });
        self.add_operation(
            &door.path,
            "POST",
            operation_object,
            Some(json!({ "required": true, "content": message })),
        );
    }

    /// Returns the schemas that the operations refer to, with `asset_types` in that of a change request.
    pub fn take_schemas(&mut self, asset_types: &AssetTypes) -> Map<String, Value> {
        let mut schemas = self.request_schemas.take_definitions(true);
        let operations_schema = schemas.get_mut(&*StageInput::schema_name());
        if let Some(operations) =
            operations_schema.and_then(|body| body.pointer_mut("/properties/operations"))
        {
            *operations = doorward_workspace::operation::build_operations_schema(asset_types);
        }
        schemas.extend(self.response_schemas.take_definitions(true));
        schemas.extend(build_rpc_schemas());
        schemas
    }

    fn build_error_responses(
        &mut self,
        error_format: ErrorFormat,
        codes: &[ErrorCode],
    ) -> Map<String, Value> {
        let content = match error_format {
            ErrorFormat::OAuth | ErrorFormat::AgentAuth => {
                json!({ JSON: { "schema": self.response_schemas.subschema_for::<OAuthError>() } })
            }
            ErrorFormat::Api => {
                json!({ JSON: { "schema": self.response_schemas.subschema_for::<ApiError>() } })
            }
            ErrorFormat::Page => json!({ "text/html": {} }),
        };
        group_errors_by_status(error_format, codes, &content)
    }

    fn add_operation(
        &mut self,
        path: &str,
        method: &str,
        mut operation: Value,
        body: Option<Value>,
    ) {
        if let Some(fields) = operation.as_object_mut() {
            // Code generators name functions after `operationId`, so every operation needs a unique
            // one.
            let segments = path
                .split(|c: char| !c.is_ascii_alphanumeric())
                .filter(|segment| !segment.is_empty());
            let mut id =
                segments.fold(method.to_ascii_lowercase(), |id, segment| format!("{id}_{segment}"));
            while !self.operation_ids.insert(id.clone()) {
                id.push('_');
            }
            fields.entry("operationId").or_insert(id.into());
            fields.extend(body.map(|body| ("requestBody".into(), body)));
        }
        self.paths
            .entry(path.replace("{*", "{"))
            .or_default()
            .insert(method.to_ascii_lowercase(), operation);
    }
}

fn build_rpc_schemas() -> [(String, Value); 2] {
    let outcomes = json!([{ "required": ["result"] }, { "required": ["error"] }]);
    let message = json!({
        "type": "object",
        "required": ["jsonrpc"],
        "properties": {
            "jsonrpc": { "const": "2.0" },
            "id": { "type": ["string", "number"] },
            "method": { "type": "string" },
            "params": { "type": "object" },
        },
    });
    [
        (RPC_MESSAGE_SCHEMA.into(), message),
        (RPC_RESPONSE_SCHEMA.into(), json!({ "type": "object", "anyOf": outcomes })),
    ]
}
