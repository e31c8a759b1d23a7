//! Checks that a host name has only public addresses, with DNS over HTTPS (RFC 8484).
//!
//! Spin denies components `wasi:sockets/ip-name-lookup`, and by default connects to any address.

use crate::instance::read_setting;
use doorward_policy::network::is_public_address;
use doorward_server::{Body, Host, InternalError};
use futures_util::future::try_join;
use http::StatusCode;
use http::header::{ACCEPT, CONTENT_LENGTH, CONTENT_TYPE};
use simple_dns::rdata::RData;
use simple_dns::{CLASS, Name, Packet, PacketFlag, Question, RCODE, TYPE};
use std::net::IpAddr;

const RESOLVER_SETTING: &str = "DOORWARD_DNS_RESOLVER";
const DEFAULT_RESOLVER_URL: &str = "https://cloudflare-dns.com/dns-query";
const MEDIA_TYPE: &str = "application/dns-message";
const MAX_MESSAGE_SIZE: usize = 65_535;

/// Fails unless `name` has at least one address, and all its IPv4 and IPv6 addresses are public. A
/// name that only a private DNS server resolves has no address at a public resolver.
pub async fn check_public_name(host: &dyn Host, name: &str) -> Result<(), InternalError> {
    let resolver_url = read_setting(RESOLVER_SETTING).await;
    let resolver_url = resolver_url.as_deref().map_or(DEFAULT_RESOLVER_URL, str::trim);
    let resolve = |record_type| resolve_addresses(host, resolver_url, name, record_type);
    let (ipv4, ipv6) = try_join(resolve(TYPE::A), resolve(TYPE::AAAA)).await.map_err(|error| {
        InternalError::new(format!("the DNS query to {RESOLVER_SETTING} failed: {error}"))
    })?;
    let addresses = [ipv4, ipv6].concat();
    match addresses.iter().find(|address| !is_public_address(**address)) {
        Some(address) => {
            Err(InternalError::new(format!("the host has the private address {address}")))
        }
        None if addresses.is_empty() => Err(InternalError::new("the host has no public address")),
        None => Ok(()),
    }
}

async fn resolve_addresses(
    host: &dyn Host,
    resolver_url: &str,
    name: &str,
    record_type: TYPE,
) -> Result<Vec<IpAddr>, InternalError> {
    let query = build_query(name, record_type).map_err(InternalError::new)?;
    let request = http::Request::post(resolver_url)
        .header(ACCEPT, MEDIA_TYPE)
        .header(CONTENT_TYPE, MEDIA_TYPE)
        .header(CONTENT_LENGTH, query.len())
        .body(Body::Buffered(query));
    let (head, body) = host.fetch(request.map_err(InternalError::new)?, None).await?.into_parts();
    if head.status != StatusCode::OK {
        return Err(InternalError::new(format!("the status is {}", head.status)));
    }
    let message = body.read_to_end(MAX_MESSAGE_SIZE).await?;
    parse_addresses(&message.map_err(|_| InternalError::new("the response is too large"))?)
}

fn build_query(name: &str, record_type: TYPE) -> simple_dns::Result<Vec<u8>> {
    // RFC 8484 section 4.1 recommends the id 0.
    let mut query = Packet::new_query(0);
    query.set_flags(PacketFlag::RECURSION_DESIRED);
    let question = Question::new(Name::new(name)?, record_type.into(), CLASS::IN.into(), false);
    query.questions.push(question);
    query.build_bytes_vec()
}

/// Returns every address in the answer section, so the targets of CNAME records count too.
fn parse_addresses(message: &[u8]) -> Result<Vec<IpAddr>, InternalError> {
    let response = Packet::parse(message).map_err(InternalError::new)?;
    if response.has_flags(PacketFlag::TRUNCATION) {
        return Err(InternalError::new("the response is truncated"));
    }
    if !matches!(response.rcode(), RCODE::NoError | RCODE::NameError) {
        return Err(InternalError::new(format!("the response code is {:?}", response.rcode())));
    }
    let addresses = response.answers.iter().filter_map(|record| match &record.rdata {
        RData::A(record) => Some(IpAddr::V4(record.address.into())),
        RData::AAAA(record) => Some(IpAddr::V6(record.address.into())),
        _ => None,
    });
    Ok(addresses.collect())
}
