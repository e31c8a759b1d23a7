//! Classifies IP addresses, and groups them for rate limits.

use alloc::format;
use alloc::string::String;
use core::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// Returns whether `address` is a globally routable unicast address, by IANA's special-purpose
/// address registries (RFC 6890).
pub fn is_public_address(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => is_public_ipv4(address),
        IpAddr::V6(address) => is_public_ipv6(address),
    }
}

fn is_public_ipv4(address: Ipv4Addr) -> bool {
    let is_reserved = matches!(
        address.octets(),
        // "This network", multicast, and the reserved range that ends in the broadcast address.
        [0 | 224.., ..]
            // Carrier-grade NAT (RFC 6598).
            | [100, 64..=127, ..]
            // IETF protocol assignments, and the former 6to4 relays.
            | [192, 0, 0, _]
            | [192, 88, 99, _]
            // Benchmarking (RFC 2544).
            | [198, 18 | 19, ..]
    );
    !(is_reserved
        || address.is_private()
        || address.is_loopback()
        || address.is_link_local()
        || address.is_documentation())
}

fn is_public_ipv6(address: Ipv6Addr) -> bool {
    match address.segments() {
        // NAT64 (RFC 6052) forwards to the IPv4 address in the last 32 bits.
        [0x64, 0xff9b, 0, 0, 0, 0, ..] => is_public_ipv4((address.to_bits() as u32).into()),
        // IETF protocol assignments with Teredo, two documentation ranges, and 6to4.
        [0x2001, ..0x200 | 0xdb8, ..] | [0x3fff, ..0x1000, ..] | [0x2002, ..] => false,
        // Only 2000::/3 is global unicast.
        [first, ..] => (0x2000..0x4000).contains(&first),
    }
}

/// Returns the key under which a client is counted: an IPv4 address, or the first `ipv6_bits` of an
/// IPv6 address. All clients whose address is unknown share the empty key.
pub fn format_network(address: Option<IpAddr>, ipv6_bits: u32) -> String {
    match address.map(|address| address.to_canonical()) {
        Some(IpAddr::V6(address)) => {
            format!("{:x}/{ipv6_bits}", address.to_bits() >> (128 - ipv6_bits))
        }
        Some(IpAddr::V4(address)) => format!("{address}"),
        None => String::new(),
    }
}
