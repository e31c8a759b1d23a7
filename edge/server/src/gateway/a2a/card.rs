//! Serves a door's agent card, and fetches and caches an upstream's card.

use super::card_rewrite;
use super::interfaces::read_interfaces;
use crate::auth::pipeline::{self, DoorPermit, PublicCall, PublicProtocol};
use crate::context::RequestContext;
use crate::error::{ErrorCode, HttpError};
use crate::gateway::jsonrpc::{GatewayError, RawObject, RpcError};
use crate::gateway::upstream::UpstreamClient;
use crate::gateway::{BuiltinServices, DoorRequest};
use crate::http::extract::JSON;
use crate::http::response::{self, IntoResponse, ResponseSpec};
use crate::{Body, Response};
use doorward_policy::door::a2a::{CARD_PATH, Version};
use doorward_policy::door::{Protocol, Target, Upstream};
use http::header::{ACCEPT, CACHE_CONTROL, VARY};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use std::time::Duration;

const CACHE_TTL: Duration = Duration::from_mins(5);
const MAX_CARD_BYTES: usize = 256 * 1024;

/// An agent card that has been rewritten for a door.
pub struct AgentCard(RawObject<'static>);

impl IntoResponse for AgentCard {
    const RESPONSE_SPECS: &'static [ResponseSpec] =
        &[ResponseSpec::with_json::<Map<String, Value>>(StatusCode::OK)];

    fn into_response(self) -> Response {
        let mut response = response::create_json(StatusCode::OK, &self.0);
        response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("max-age=300"));
        response::with_header(response, VARY, super::VERSION_HEADER)
    }
}

/// Returns the card of the first A2A door.
pub async fn load_default_card(
    ctx: &RequestContext,
    builtins: &dyn BuiltinServices,
) -> Result<AgentCard, HttpError> {
    let door = ctx.policy().doors().iter().find(|door| matches!(door.protocol, Protocol::A2a));
    let door =
        door.ok_or_else(|| HttpError::new(ErrorCode::NotFound, "this deployment has no A2A door"))?;
    load_card(DoorRequest { ctx, door, builtins }).await
}

/// Returns the card of the request's door, in the A2A version that the request names.
pub(super) async fn load_card(request: DoorRequest<'_>) -> Result<AgentCard, HttpError> {
    let DoorRequest { ctx, door, builtins } = request;
    let original_card = match &door.target {
        Target::Builtin(_) => builtins.get_agent().create_card(&ctx.settings),
        Target::Upstream(upstream) => load_upstream_card(request, upstream).await?,
    };
    let version = super::read_version(ctx).unwrap_or(Version::V1_0);
    let card = card_rewrite::rewrite_card(&ctx.settings, &door.path, &original_card, version);
    card.map(AgentCard).map_err(|_| {
        let message = format!(
            "the upstream agent of {} has a malformed card, or one with no JSON-RPC interface",
            door.path
        );
        HttpError::new(ErrorCode::BadGateway, message)
    })
}

/// Rejects `tenant` unless the door's published card has it. Any other value could select another
/// agent or customer behind the same upstream.
pub(super) async fn check_tenant(
    request: DoorRequest<'_>,
    tenant: &str,
) -> Result<(), GatewayError> {
    if let Target::Upstream(upstream) = &request.door.target {
        let card = load_upstream_card(request, upstream).await?;
        let interfaces = read_interfaces(&card, Some(&upstream.url)).unwrap_or_default();
        if interfaces.iter().any(|interface| interface.tenant.as_deref() == Some(tenant)) {
            return Ok(());
        }
    }
    let message = "tenant must be the one in the agent's card, or be left out";
    Err(RpcError::invalid_params(message).into())
}

/// Returns the upstream's card. Only a cache miss reaches the upstream, and is charged.
async fn load_upstream_card(
    DoorRequest { ctx, door, .. }: DoorRequest<'_>,
    upstream: &Upstream,
) -> Result<RawObject<'static>, HttpError> {
    // The cache stores only the digest of a key, so the key may contain the query.
    let key = format!("card {} {}", door.path, upstream.query.add_to_url(upstream.url.as_str()));
    let cached: Option<Box<RawValue>> = ctx.cache.get(&key).await;
    if let Some(card) = cached.and_then(|json| parse_card(json.get().as_bytes())) {
        return Ok(card);
    }
    let card = Box::pin(pipeline::run_public_call::<CardFetch>(ctx, door, ())).await?;
    ctx.cache.put(&key, &card, CACHE_TTL).await;
    Ok(card)
}

/// The fetch of an upstream's card, from below the upstream's URL or else from its origin.
struct CardFetch;

impl PublicProtocol for CardFetch {
    type Request = ();
    type Output = RawObject<'static>;
    type Error = HttpError;

    async fn parse((): ()) -> Result<Self, HttpError> {
        Ok(Self)
    }

    fn match_rule(&self) -> PublicCall<'_> {
        PublicCall::AgentCard
    }

    async fn forward(&self, permit: DoorPermit<'_>) -> Result<Self::Output, HttpError> {
        let client =
            UpstreamClient::from_door_permit(permit).ok_or_else(pipeline::create_no_route_error)?;
        let url = &client.upstream().url;
        for base_url in [url.as_str().trim_end_matches('/'), &url.origin().ascii_serialization()] {
            if let Some(card) = client.with_timeout(fetch_card(client, base_url)).await? {
                return Ok(card);
            }
        }
        let detail = format!("no card at {CARD_PATH}");
        Err(client.create_error(ErrorCode::BadGateway, "returned no agent card", detail))
    }
}

/// Returns the card below `base_url`, or `None` if the response is not a card.
async fn fetch_card(
    client: UpstreamClient<'_>,
    base_url: &str,
) -> Result<Option<RawObject<'static>>, HttpError> {
    let mut headers = HeaderMap::new();
    headers.insert(ACCEPT, HeaderValue::from_static(JSON));
    headers.insert(super::VERSION_HEADER, HeaderValue::from_static(Version::V1_0.as_str()));
    let url = format!("{base_url}{CARD_PATH}");
    let request = client.build_request(&Method::GET, &url, headers, Body::default())?;
    let (head, body) = client.send_request(request).await?.into_parts();
    Ok(match body.read_to_end(MAX_CARD_BYTES).await {
        Ok(Ok(bytes)) if head.status == StatusCode::OK => parse_card(&bytes),
        _ => None,
    })
}

fn parse_card(json: &[u8]) -> Option<RawObject<'static>> {
    RawObject::parse(json).ok().filter(|card| card.contains_key("name")).map(RawObject::into_owned)
}
