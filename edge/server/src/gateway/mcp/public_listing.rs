//! Serves an upstream's handshake and tool list to anonymous callers of a door with a public
//! listing.
//!
//! The door sends its own requests and caches the results. Nothing that an anonymous caller sends
//! reaches the upstream, and that caller has no session there.

use super::McpRequest;
use super::filter::ResultFilter;
use super::session::EphemeralSession;
use super::version::{
    self, CAPABILITIES_KEY, ProtocolMode, STATELESS_VERSION, VERSION_HEADER, VERSION_KEY,
};
use crate::gateway::jsonrpc::{GatewayError, MAX_MESSAGE_BYTES, RawObject, RpcError};
use crate::gateway::upstream::UpstreamClient;
use crate::http::response;
use crate::{InternalError, Response};
use doorward_policy::scope::ScopeSet;
use http::{HeaderMap, HeaderValue, StatusCode};
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::time::Duration;

const CACHE_TTL: Duration = Duration::from_mins(5);
const MAX_PAGES: usize = 40;

#[derive(Serialize, Deserialize)]
enum CachedListing {
    /// The results of the handshake and of `tools/list`, with all its pages joined.
    #[serde(rename = "Taken")]
    Available {
        #[serde(rename = "hello")]
        initialize_result: Box<RawValue>,
        list: Box<RawValue>,
    },
    /// The upstream does not support this protocol mode. Its error tells a client to try the other
    /// mode.
    #[serde(rename = "Refused")]
    UnsupportedMode { status: u16, error: Value },
}

/// Responds to a discovery method from the cached listing, which it fetches if necessary.
pub(super) async fn handle_request(
    request: &McpRequest<'_>,
    client: UpstreamClient<'_>,
) -> Result<Response, GatewayError> {
    let McpRequest { ctx, message, .. } = request;
    let mode = match (message.get_method(), request.mode) {
        _ if message.id.is_none() => return Ok(response::create_empty(StatusCode::ACCEPTED)),
        ("ping", ProtocolMode::Stateful) => return Ok(request.create_response(json!({}))),
        ("ping" | "initialize", ProtocolMode::Stateless) => {
            return Err(request.create_unknown_error());
        }
        ("server/discover", _) => ProtocolMode::Stateless,
        (_, mode) => mode,
    };
    let url = client.upstream().query.add_to_url(client.upstream().url.as_str());
    let key = format!("mcp {} {url} {}", client.door().path, mode == ProtocolMode::Stateless);
    let listing = match ctx.cache.get(&key).await {
        Some(listing) => listing,
        None => {
            let listing = match fetch_listing(client, mode).await {
                Ok(listing) => listing,
                Err(GatewayError::Rpc(error)) if version::is_unsupported_mode_error(&error) => {
                    CachedListing::UnsupportedMode {
                        status: error.status.as_u16(),
                        error: error.body,
                    }
                }
                Err(error) => return Err(error),
            };
            ctx.cache.put(&key, &listing, CACHE_TTL).await;
            listing
        }
    };
    let json = match listing {
        CachedListing::Available { list, .. } if message.get_method() == "tools/list" => list,
        CachedListing::Available { initialize_result, .. } => initialize_result,
        CachedListing::UnsupportedMode { status, error } => {
            return Err(
                RpcError::from_upstream(status.try_into().unwrap_or_default(), error).into()
            );
        }
    };
    let mut result = RawObject::parse(json.get().as_bytes()).map_err(InternalError::new)?;
    if let Some(newest_version) = result.get_string("protocolVersion")? {
        result.set("protocolVersion", &version::negotiate_version(message, &newest_version));
    }
    ResultFilter::new(client, ScopeSet::default()).filter_result(&mut result)?;
    Ok(message.create_response(&result))
}

async fn fetch_listing(
    client: UpstreamClient<'_>,
    mode: ProtocolMode,
) -> Result<CachedListing, GatewayError> {
    if mode == ProtocolMode::Stateful {
        let (session, initialize_result) = EphemeralSession::open(client, HeaderMap::new()).await?;
        let list = fetch_all_tools(client, &session.headers, None).await;
        session.close()?.await;
        return Ok(CachedListing::Available {
            initialize_result: to_raw_value(&initialize_result).map_err(InternalError::new)?,
            list: list?,
        });
    }
    let meta = json!({ VERSION_KEY: STATELESS_VERSION, CAPABILITIES_KEY: {} });
    let mut headers = HeaderMap::new();
    headers.insert(VERSION_HEADER, HeaderValue::from_static(STATELESS_VERSION));
    headers.insert("mcp-method", HeaderValue::from_static("server/discover"));
    let response =
        client.call_method(&headers, "server/discover", json!({ "_meta": meta })).await?;
    let initialize_result =
        to_raw_value(&client.read_result(&response)?).map_err(InternalError::new)?;
    drop(response);
    headers.insert("mcp-method", HeaderValue::from_static("tools/list"));
    Ok(CachedListing::Available {
        initialize_result,
        list: fetch_all_tools(client, &headers, Some(meta)).await?,
    })
}

async fn fetch_all_tools(
    client: UpstreamClient<'_>,
    headers: &HeaderMap,
    meta: Option<Value>,
) -> Result<Box<RawValue>, GatewayError> {
    let (mut tools, mut cursor, mut last_page, mut total_bytes) = (Vec::new(), None, None, 0);
    let (mut tool_names, mut used_cursors) = (BTreeSet::new(), BTreeSet::new());
    for _ in 0..MAX_PAGES {
        let params = [("_meta", meta.clone()), ("cursor", cursor.clone().map(Value::String))]
            .into_iter()
            .filter_map(|(name, value)| Some((name, value?)));
        let response = client.call_method(headers, "tools/list", params.collect()).await;
        // An upstream that ends its list with an empty cursor may reject that cursor.
        if let Some(page) = last_page.take().filter(|_| cursor.as_deref() == Some(""))
            && !response.as_ref().is_ok_and(|response| client.read_result(response).is_ok())
        {
            return join_pages(page, &tools);
        }
        let response = response?;
        total_bytes += response.buffer.bytes.len();
        if total_bytes > MAX_MESSAGE_BYTES {
            return Err(client
                .create_invalid_response_error(format!(
                    "the list of tools is larger than {MAX_MESSAGE_BYTES} bytes"
                ))
                .into());
        }
        let mut page = client.read_result(&response)?;
        // An empty string is a valid cursor. Only an absent cursor ends the list.
        let next_cursor: Option<String> = page.get("nextCursor").map_err(|_| {
            client.create_invalid_response_error("nextCursor is not a string, or is ambiguous")
        })?;
        let page_tools = page.get_objects("tools").map_err(|_| {
            client
                .create_invalid_response_error("tools is not an array of objects, or is ambiguous")
        })?;
        for tool in page_tools.into_iter().flatten() {
            // An upstream may respond to an empty cursor with its first page, so duplicates are
            // skipped.
            let name = tool.get_string("name").ok().flatten();
            if name.is_none_or(|name| tool_names.insert(name)) {
                tools.push(tool.into_owned());
            }
        }
        if !next_cursor.clone().is_some_and(|next_cursor| used_cursors.insert(next_cursor)) {
            return join_pages(page, &tools);
        }
        page.remove("tools");
        (cursor, last_page) = (next_cursor, Some(page.into_owned()));
    }
    Err(client
        .create_invalid_response_error(format!("the list of tools has more than {MAX_PAGES} pages"))
        .into())
}

fn join_pages(
    mut last_page: RawObject,
    tools: &[RawObject],
) -> Result<Box<RawValue>, GatewayError> {
    last_page.remove("nextCursor");
    last_page.set("tools", &tools);
    Ok(to_raw_value(&last_page).map_err(InternalError::new)?)
}
