//! Reads the JSON-RPC interfaces in an agent card.

use crate::gateway::jsonrpc::{GatewayError, RawObject};
use doorward_policy::door::a2a::Version;
use url::Url;

/// One version of the JSON-RPC binding that an agent supports.
pub struct AgentInterface {
    pub version: Version,
    /// The routing key that a client must repeat in each request.
    pub tenant: Option<String>,
}

/// Returns one interface for each version in `card`, the newest first. If the card has several for
/// a version, one at the path of `upstream` is preferred, and otherwise the first.
pub fn read_interfaces(
    card: &RawObject,
    upstream: Option<&Url>,
) -> Result<Vec<AgentInterface>, GatewayError> {
    let is_json_rpc = |binding: &String| binding.eq_ignore_ascii_case("JSONRPC");
    let mut candidates = Vec::new();
    for interface in card.get_objects("supportedInterfaces")?.into_iter().flatten() {
        let version = Version::parse(&interface.get_string("protocolVersion")?.unwrap_or_default());
        if let Some(version) = version
            && interface.get_string("protocolBinding")?.as_ref().is_some_and(is_json_rpc)
        {
            let url = interface.get_string("url")?.and_then(|url| Url::parse(&url).ok());
            let is_upstream = url.zip(upstream).is_some_and(|(url, upstream)| {
                url.path().trim_end_matches('/') == upstream.path().trim_end_matches('/')
            });
            candidates.push((
                is_upstream,
                AgentInterface { version, tenant: interface.get_string("tenant")? },
            ));
        }
    }
    // In 0.3, `url` has the preferred transport, which is JSON-RPC if the card names none.
    let mut has_legacy_interface = card.contains_key("url")
        && card.get_string("preferredTransport")?.as_ref().is_none_or(is_json_rpc);
    for interface in card.get_objects("additionalInterfaces")?.into_iter().flatten() {
        has_legacy_interface |=
            interface.get_string("transport")?.as_ref().is_some_and(is_json_rpc);
    }
    if has_legacy_interface {
        candidates.push((false, AgentInterface { version: Version::V0_3, tenant: None }));
    }
    candidates
        .sort_by_key(|(is_upstream, interface)| (interface.version == Version::V0_3, !is_upstream));
    candidates.dedup_by_key(|(_, interface)| interface.version);
    Ok(candidates.into_iter().map(|(_, interface)| interface).collect())
}
