//! The built-in `policy-eval` agent, which evaluates policy test cases against the deployed
//! configuration. Each task completes before its response is sent.

use crate::Response;
use crate::gateway::a2a::{A2aRequest, Agent, list};
use crate::gateway::jsonrpc::{GatewayError, RawObject, RpcError};
use crate::gateway::tasks::MAX_ID_LENGTH;
use crate::http::extract::JSON;
use crate::settings::Settings;
use async_trait::async_trait;
use doorward_policy::door::a2a::{Operation, Version};
use doorward_policy::policy_test::MAX_CASES;
use doorward_policy::test_case::TestCase;
use doorward_store::Rfc3339Timestamp;
use doorward_store::tasks::SaveTask;
use serde::Deserialize;
use serde_json::{Value, json};
use std::time::Duration;

const TASK_TTL: Duration = Duration::from_hours(1);
const EXAMPLE_INPUT: &str = r#"{"cases":[{"role":"viewer","door":"/api/mcp","tool":"project_plan"},{"role":"viewer","scope":"eval:write"}]}"#;

const TASK_NOT_CANCELABLE: i32 = -32002;
const PUSH_NOT_SUPPORTED: i32 = -32003;
const UNSUPPORTED_OPERATION: i32 = -32004;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PolicyEvalInput {
    cases: Vec<TestCase>,
}

/// Evaluates policy test cases for the caller's organization.
pub struct PolicyEvalAgent;

#[async_trait(?Send)]
impl Agent for PolicyEvalAgent {
    fn create_card(&self, settings: &Settings) -> RawObject<'static> {
        let describe_interface = |version: Version| json!({ "protocolBinding": "JSONRPC", "protocolVersion": version.as_str() });
        let card = json!({
            "name": format!("{} policy evaluator", settings.policy.name),
            "description": "Says whether an agent with a given role and grant could make a given call, and why.",
            "version": env!("CARGO_PKG_VERSION"),
            "supportedInterfaces": [describe_interface(Version::V1_0), describe_interface(Version::V0_3)],
            "capabilities": { "streaming": false, "pushNotifications": false },
            "defaultInputModes": [JSON, "text/plain"],
            "defaultOutputModes": [JSON],
            "skills": [{
                "id": "policy-eval",
                "name": "Evaluate access cases",
                "description": format!(
                    "Send up to {MAX_CASES} cases as JSON. Each has a role, optional scopes, kind and project, and one call: \
                     a scope, a route like \"GET /api/evals\", or a door with a tool or a method."
                ),
                "tags": ["authorization", "policy"],
                "examples": [EXAMPLE_INPUT],
            }],
        });
        RawObject::from_value(&card)
    }

    async fn handle_request(&self, request: A2aRequest<'_>) -> Result<Response, GatewayError> {
        let reject = |code, message| Err(RpcError::new(code, message).into());
        let result = match request.operation {
            Operation::Send if request.version == Version::V1_0 => {
                json!({ "task": run_task(&request).await? })
            }
            Operation::Send => convert_to_v0_3(run_task(&request).await?),
            Operation::Get => {
                let task = request.tasks.first().cloned().unwrap_or_default();
                if request.version == Version::V1_0 { task } else { convert_to_v0_3(task) }
            }
            Operation::List => return list::list_stored_tasks(&request).await,
            Operation::Cancel => {
                return reject(TASK_NOT_CANCELABLE, "the task is already complete");
            }
            Operation::Push => {
                return reject(PUSH_NOT_SUPPORTED, "this agent sends no push notifications");
            }
            Operation::Stream | Operation::Subscribe => {
                return reject(UNSUPPORTED_OPERATION, "this agent does not stream");
            }
            Operation::ExtendedCard => {
                return reject(UNSUPPORTED_OPERATION, "this agent has no extended card");
            }
        };
        Ok(request.message.create_response(&result))
    }
}

async fn run_task(request: &A2aRequest<'_>) -> Result<Value, GatewayError> {
    let (ctx, message) = (request.ctx, request.message.params.get_object_or_empty("message")?);
    if message.get_string("taskId")?.is_some() {
        return Err(RpcError::new(
            UNSUPPORTED_OPERATION,
            "the task is already complete; send a message without taskId",
        )
        .into());
    }
    let context_id =
        message.get_string("contextId")?.map_or_else(|| ctx.random.generate_id("context_"), Ok)?;
    if context_id.len() > MAX_ID_LENGTH {
        return Err(RpcError::invalid_params(format!(
            "contextId is longer than {MAX_ID_LENGTH} bytes"
        ))
        .into());
    }
    let evaluate_case = |(index, case): (usize, &TestCase)| {
        ctx.policy()
            .run_policy_test(case, &request.store.owner.organization)
            .map_err(|error| RpcError::invalid_params(format!("cases[{index}]: {error}")))
    };
    let decisions = parse_cases(&message)?
        .iter()
        .enumerate()
        .map(evaluate_case)
        .collect::<Result<Vec<_>, _>>()?;
    // The timestamp in the id is inverted, so that a list in id order has the newest task first.
    let id = ctx.random.generate_id(&format!("task_{:016x}", !ctx.now.as_millis()))?;
    let task = json!({
        "id": id,
        "contextId": context_id,
        "status": { "state": "TASK_STATE_COMPLETED", "timestamp": Rfc3339Timestamp(ctx.now) },
        "artifacts": [{ "artifactId": "decisions", "name": "decisions", "parts": [{ "data": { "decisions": decisions } }] }],
    });
    ctx.store
        .execute(SaveTask {
            owner: request.store.owner.clone(),
            id,
            task: task.clone(),
            expires_at: ctx.now + TASK_TTL,
        })
        .await?;
    Ok(task)
}

/// Parses the test cases from the first data part of `message` or, if there is none, from its text.
fn parse_cases(message: &RawObject) -> Result<Vec<TestCase>, GatewayError> {
    let parts = message.get_objects("parts")?.unwrap_or_default();
    let data = parts.iter().find_map(|part| Some(part.get_raw("data").ok()??.get().to_owned()));
    let json = data
        .unwrap_or_else(|| parts.iter().filter_map(|part| part.get_string("text").ok()?).collect());
    let create_error = |message: String| {
        RpcError::invalid_params(format!("{message}; send a part like {EXAMPLE_INPUT}")).into()
    };
    match serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(&json)) {
        Ok(PolicyEvalInput { cases }) if (1..=MAX_CASES).contains(&cases.len()) => Ok(cases),
        Ok(_) => Err(create_error(format!("there must be 1 to {MAX_CASES} cases"))),
        Err(error) => Err(create_error(error.to_string())),
    }
}

/// Converts `task` to A2A 0.3, which tags each object with its kind and has lowercase states.
fn convert_to_v0_3(mut task: Value) -> Value {
    for (pointer, name, value) in [
        ("", "kind", "task"),
        ("/status", "state", "completed"),
        ("/artifacts/0/parts/0", "kind", "data"),
    ] {
        task.pointer_mut(pointer)
            .and_then(Value::as_object_mut)
            .map(|object| object.insert(name.into(), value.into()));
    }
    task
}
