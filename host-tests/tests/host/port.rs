//! Reserves loopback ports for servers that need a port number before they start. `clients/port.ts`
//! uses the same protocol.

use std::hash::{BuildHasher, RandomState};
use std::net::{Ipv4Addr, TcpListener, UdpSocket};
use std::ops::Range;

/// These ports are above all that `fetch` and Chromium block, and below the kernel's ephemeral
/// range.
const PORTS: Range<u16> = 20_000..30_000;

/// A TCP port that no other test can reserve until this value is dropped.
pub struct Port {
    pub number: u16,
    /// The lock is the UDP port of the same number, which the kernel releases however the process
    /// exits.
    _lock: UdpSocket,
}

impl Port {
    /// Reserves an unused port, searching from a random offset.
    pub fn reserve_any() -> Self {
        let start = RandomState::new().hash_one(()) as usize % PORTS.len();
        PORTS.cycle().skip(start).take(PORTS.len()).find_map(Self::reserve).expect("a free port")
    }

    fn reserve(number: u16) -> Option<Self> {
        let _lock = UdpSocket::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
        TcpListener::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
        Some(Self { number, _lock })
    }
}

#[test]
fn reserved_port_cannot_be_reserved_again() {
    let port = Port::reserve_any();
    assert!(Port::reserve(port.number).is_none());
}
