//! Implements `ListTasks` from Doorward's own ownership records. An upstream's list would disclose
//! other callers' tasks through its counts and page tokens.

use super::{A2aRequest, TASK_NOT_FOUND};
use crate::Response;
use crate::gateway::jsonrpc::{GatewayError, MAX_MESSAGE_BYTES, RawObject, RpcError};
use crate::gateway::tasks::{MAX_ID_LENGTH, TaskStore};
use crate::gateway::upstream::UpstreamClient;
use crate::http::buffer::{Buffer, attach_reservation};
use crate::memory::{Reservation, UNRESERVED_BYTES};
use doorward_store::task_index::{
    ListIndexedTasks, ListTasksError, ScanTasks, TaskPage, TaskQuery, parse_timestamp,
};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use http::HeaderMap;
use serde_json::{Value, json};
use std::collections::BTreeMap;

/// Each task of a page may need a request to the upstream, and Cloudflare's free plan allows 50.
const MAX_PAGE_SIZE: usize = 20;
/// The task states, indexed by their protobuf enum values.
const TASK_STATES: [&str; 9] = [
    "UNSPECIFIED",
    "SUBMITTED",
    "WORKING",
    "COMPLETED",
    "FAILED",
    "CANCELED",
    "INPUT_REQUIRED",
    "REJECTED",
    "AUTH_REQUIRED",
];

/// The parameters of `ListTasks`.
pub(super) struct ListRequest {
    query: TaskQuery,
    includes_artifacts: bool,
    history_length: usize,
}

impl ListRequest {
    /// Reads and validates `params`.
    pub fn parse(params: &RawObject) -> Result<Self, GatewayError> {
        let state = read_scalar(params, "status")?.map(|status| {
            let mut states =
                TASK_STATES.iter().map(|name| format!("TASK_STATE_{name}")).enumerate();
            states
                .find(|(number, name)| *name == status || number.to_string() == status)
                .ok_or_else(|| RpcError::invalid_params("status is not a task state"))
        });
        let updated_after = params.get_string("statusTimestampAfter")?.map(|text| {
            parse_timestamp(&text).ok_or_else(|| {
                RpcError::invalid_params("statusTimestampAfter must be an ISO 8601 time")
            })
        });
        let page_size = read_number(params, "pageSize")?.filter(|size| *size > 0);
        let query = TaskQuery {
            context_id: params.get_string("contextId")?,
            state: state.transpose()?.filter(|(number, _)| *number != 0).map(|(_, name)| name),
            updated_after: updated_after.transpose()?,
            first_id: params.get_string("pageToken")?,
            page_size: page_size.unwrap_or(MAX_PAGE_SIZE).min(MAX_PAGE_SIZE) as u32,
        };
        Ok(Self {
            query,
            includes_artifacts: params.get("includeArtifacts")? == Some(true),
            history_length: read_number(params, "historyLength")?.unwrap_or(0),
        })
    }

    /// Returns whether the request continues an earlier page.
    pub fn has_page_token(&self) -> bool {
        self.query.first_id.is_some()
    }

    /// Rejects a page token that is not the id of one of the caller's tasks in the listed context.
    pub async fn check_page_token(&self, store: &TaskStore) -> Result<(), GatewayError> {
        let id = self.query.first_id.clone().filter(|id| id.len() <= MAX_ID_LENGTH);
        let records = store.find_tasks(id.as_slice()).await?;
        let is_listed = |(_, task): &(String, Value)| {
            self.query.context_id.as_ref().is_none_or(|context_id| task["contextId"] == *context_id)
        };
        if records.iter().any(is_listed) { Ok(()) } else { Err(create_cursor_error()) }
    }

    /// Returns `task` as it appears in the list, or `None` if its status does not match the query.
    fn select_task(&self, mut task: RawObject) -> Option<RawObject<'static>> {
        let status = task.get_object_or_empty("status").unwrap_or_default();
        let [state, timestamp] =
            ["state", "timestamp"].map(|name| status.get_string(name).ok().flatten());
        if !self.includes_artifacts {
            task.remove("artifacts");
        }
        self.query.matches_status(state.as_deref(), timestamp.as_deref()).then(|| task.into_owned())
    }

    /// Returns the response for `page`, of which `tasks` came from the ids before `end_index`.
    fn create_response(
        &self,
        call: &A2aRequest,
        page: &TaskPage,
        end_index: usize,
        tasks: Vec<RawObject>,
    ) -> Response {
        let mut result = RawObject::from_value(&json!({
            "nextPageToken": page.ids.get(end_index).map_or("", String::as_str),
            "pageSize": self.query.page_size,
            "totalSize": page.total_count,
        }));
        result.set("tasks", &tasks);
        drop(tasks);
        call.message.create_response(&result)
    }

    fn get_end_index(&self, page: &TaskPage) -> usize {
        page.ids.len().min(self.query.page_size as usize)
    }
}

fn create_cursor_error() -> GatewayError {
    RpcError::invalid_params("pageToken is not valid for this list").into()
}

/// Lists the tasks of a built-in service.
pub async fn list_stored_tasks(call: &A2aRequest<'_>) -> Result<Response, GatewayError> {
    let request = ListRequest::parse(&call.message.params)?;
    let scan = ScanTasks { owner: call.store.owner.clone(), query: request.query.clone() };
    let page = call.ctx.store.execute(scan).await?.map_err(|_| create_cursor_error())?;
    let end_index = request.get_end_index(&page);
    let records = call.store.find_tasks(page.ids.get(..end_index).unwrap_or_default()).await?;
    let tasks =
        records.iter().filter_map(|(_, task)| request.select_task(RawObject::from_value(task)));
    Ok(request.create_response(call, &page, end_index, tasks.collect()))
}

/// Lists an upstream's tasks, each fetched by `GetTask`. The page ends early at the first task that
/// would take it past the size of one message, or for which no memory is free.
pub(super) async fn list_upstream_tasks(
    call: &A2aRequest<'_>,
    client: UpstreamClient<'_>,
    headers: &HeaderMap,
) -> Result<Response, GatewayError> {
    let request = ListRequest::parse(&call.message.params)?;
    let page = load_page(call, &request.query).await?;
    let tenant = call.message.params.get_string("tenant")?;
    let fetch_task = async |(index, id): (usize, &String)| {
        let mut params = json!({ "id": id, "historyLength": request.history_length });
        params
            .as_object_mut()
            .zip(tenant.clone())
            .map(|(params, tenant)| params.insert("tenant".into(), tenant.into()));
        let response = client.call_method(headers, "GetTask", params).await?;
        let task = match client.read_result(&response) {
            Ok(task) => request.select_task(task),
            Err(GatewayError::Rpc(error)) if error.get_code() == Some(TASK_NOT_FOUND) => None,
            Err(error) => return Err(error),
        };
        Ok((index, task, response.buffer))
    };
    let mut builder = PageBuilder {
        tasks: BTreeMap::new(),
        total_bytes: 0,
        largest_response_bytes: 1,
        end_index: request.get_end_index(&page),
        memory: call.ctx.create_request_reservation().without_waiting(),
    };
    let mut next_index = 0;
    while next_index < builder.end_index {
        // The size of the first task estimates how many more fit in the page.
        let batch_capacity = (MAX_MESSAGE_BYTES.saturating_sub(builder.total_bytes)
            / builder.largest_response_bytes)
            .max(1);
        let batch_end =
            if next_index == 0 { 1 } else { builder.end_index.min(next_index + batch_capacity) };
        let batch = page.ids.iter().enumerate().take(batch_end).skip(next_index);
        let mut fetches: FuturesUnordered<_> = batch.map(fetch_task).collect();
        while let Some((index, task, response)) = fetches.next().await.transpose()? {
            builder.add_task(index, task, response).await;
        }
        next_index = batch_end;
    }
    let PageBuilder { tasks, end_index, total_bytes, mut memory, .. } = builder;
    memory.shrink_to(total_bytes);
    let response = request.create_response(call, &page, end_index, tasks.into_values().collect());
    Ok(attach_reservation(response, memory))
}

async fn load_page(call: &A2aRequest<'_>, query: &TaskQuery) -> Result<TaskPage, GatewayError> {
    loop {
        let (owner, expires_at) = (call.store.owner.clone(), call.store.expires_at);
        match call
            .ctx
            .store
            .execute(ListIndexedTasks { owner, query: query.clone(), expires_at })
            .await?
        {
            Ok(page) => return Ok(page),
            Err(ListTasksError::UnknownCursor) => return Err(create_cursor_error()),
            Err(ListTasksError::Indexing) => {}
        }
    }
}

/// Collects the tasks of a page as they arrive, in any order.
struct PageBuilder {
    tasks: BTreeMap<usize, RawObject<'static>>,
    total_bytes: usize,
    largest_response_bytes: usize,
    /// The index of the first task that belongs to the next page.
    end_index: usize,
    /// This reservation never waits, because other requests could be waiting for the memory of a
    /// response that is held meanwhile.
    memory: Reservation,
}

impl PageBuilder {
    /// Adds `task`, which was read from `response`, and removes the last tasks until the page fits.
    async fn add_task(&mut self, index: usize, task: Option<RawObject<'static>>, response: Buffer) {
        self.largest_response_bytes = self.largest_response_bytes.max(response.bytes.len());
        let Some(task) = task.filter(|_| index < self.end_index) else { return };
        self.total_bytes += task.get_json_length();
        self.tasks.insert(index, task);
        while !self.reserve_memory().await {
            let Some(last) = self.tasks.last_entry().filter(|last| *last.key() > 0) else {
                // A page has at least one task, which the reservation of its response then covers.
                (self.memory, self.end_index) = (response.memory, 1);
                return;
            };
            self.end_index = *last.key();
            self.total_bytes -= last.remove().get_json_length();
        }
    }

    /// Returns whether the page is within its size limit, and covered by a reservation.
    async fn reserve_memory(&mut self) -> bool {
        self.total_bytes <= UNRESERVED_BYTES
            || (self.total_bytes <= MAX_MESSAGE_BYTES
                && self.memory.reserve_partial(self.total_bytes).await.is_ok())
    }
}

fn read_number(params: &RawObject, name: &'static str) -> Result<Option<usize>, GatewayError> {
    let parsed = read_scalar(params, name)?.map(|text| text.parse()).transpose();
    Ok(parsed
        .map_err(|_| RpcError::invalid_params(format!("{name} must be a non-negative integer")))?)
}

/// Reads a number or an enum, which protobuf's JSON mapping allows with or without quotes.
fn read_scalar(params: &RawObject, name: &'static str) -> Result<Option<String>, GatewayError> {
    Ok(params
        .get_raw(name)?
        .map(|raw| raw.get().trim_matches('"').to_owned())
        .filter(|text| !["", "null"].contains(&text.as_str())))
}
