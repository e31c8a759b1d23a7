//! Bounds the bytes of the bodies that one instance buffers, in total, for each organization and for
//! each caller.
//!
//! Two rules prevent deadlock. A request reserves from the request pool before the response pool.
//! And the last `max_body_bytes` of each limit go only to a body that is then certain to fit, so
//! bodies of unknown length cannot fill a pool and then all wait for more.

use crate::Host;
use crate::error::{ErrorCode, HttpError};
use http::header::RETRY_AFTER;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

/// A body that declares at most this length needs no reservation. Its headers could be larger.
pub const UNRESERVED_BYTES: usize = 8 << 10;
/// The largest body that is buffered for a caller with a credential.
pub const MAX_BODY_BYTES: usize = 4 << 20;
/// The largest body that is buffered for any other caller.
pub const MAX_ANONYMOUS_BODY_BYTES: usize = 64 << 10;

/// A body that declares at most this length may use a pool's headroom, so that large bodies of
/// other callers cannot keep it out.
const SMALL_BODY_BYTES: usize = 256 << 10;

const MIN_POLL_INTERVAL: Duration = Duration::from_millis(10);
/// Added to the poll interval for each waiting request, which bounds the CPU that polling takes.
const POLL_INTERVAL_PER_WAITER: Duration = Duration::from_micros(500);

/// The pools of one instance.
pub struct MemoryPools {
    /// Request bodies of authenticated credentials.
    pub requests: Rc<MemoryPool>,
    /// Request bodies of callers with no credential, by client address.
    pub anonymous_requests: Rc<MemoryPool>,
    /// Responses and events that a door must read.
    pub responses: Rc<MemoryPool>,
}

impl Default for MemoryPools {
    fn default() -> Self {
        let create_pool = |max_body_bytes, max_body_counts: [usize; 3], timeout_seconds| {
            Rc::new(MemoryPool {
                max_body_bytes,
                limits: max_body_counts.map(|count| count * max_body_bytes),
                timeout: Duration::from_secs(timeout_seconds),
                usage: RefCell::default(),
                waiter_count: Cell::default(),
            })
        };
        Self {
            requests: create_pool(MAX_BODY_BYTES, [2, 3, 5], 5),
            anonymous_requests: create_pool(MAX_ANONYMOUS_BODY_BYTES, [16, 32, 64], 5),
            // The upstream has already done the work, so a response waits longer.
            responses: create_pool(MAX_BODY_BYTES, [2, 3, 5], 30),
        }
    }
}

/// A number of bytes that requests share.
pub struct MemoryPool {
    max_body_bytes: usize,
    /// The limits of a caller, of its group and of the instance.
    limits: [usize; 3],
    timeout: Duration,
    /// The bytes that count against each of `limits`, by key.
    usage: RefCell<[BTreeMap<String, usize>; 3]>,
    waiter_count: Cell<u32>,
}

/// Whose limits a reservation counts against.
#[derive(Default)]
pub struct MemoryOwner {
    /// A credential, or a client address.
    pub caller: String,
    /// The credential's organization, or the address's network.
    pub group: String,
}

impl MemoryOwner {
    fn get_keys(&self) -> [&str; 3] {
        [&self.caller, &self.group, ""]
    }
}

/// Bytes that one body holds in a pool until it is dropped.
pub struct Reservation {
    pool: Rc<MemoryPool>,
    host: Rc<dyn Host>,
    owner: Rc<MemoryOwner>,
    timeout: Duration,
    bytes: usize,
}

/// A pool had too little free memory until its timeout expired.
#[derive(Debug, thiserror::Error)]
#[error("too many large bodies are in flight; retry in a second")]
pub struct MemoryExhausted;

impl Reservation {
    /// Returns an empty reservation in `pool`, which counts towards the limits of `owner`.
    pub fn new(pool: &Rc<MemoryPool>, host: Rc<dyn Host>, owner: Rc<MemoryOwner>) -> Self {
        Self { pool: pool.clone(), host, owner, timeout: pool.timeout, bytes: 0 }
    }

    /// Makes each reservation fail immediately if the pool has too little free memory.
    pub fn without_waiting(mut self) -> Self {
        self.timeout = Duration::ZERO;
        self
    }

    /// Reserves `bytes` for a body that will not grow.
    pub async fn reserve_exact(&mut self, bytes: usize) -> Result<(), MemoryExhausted> {
        let extra_bytes = if bytes <= SMALL_BODY_BYTES { self.pool.max_body_bytes / 2 } else { 0 };
        self.wait_until(|reservation| reservation.try_reserve(bytes, 0, extra_bytes)).await
    }

    /// Reserves at least `bytes` for a body that may grow further.
    pub async fn reserve_partial(&mut self, bytes: usize) -> Result<(), MemoryExhausted> {
        let max_bytes = self.pool.max_body_bytes;
        self.wait_until(|reservation| {
            reservation.try_reserve(bytes.min(max_bytes), max_bytes, 0)
                || reservation.try_reserve(max_bytes, 0, 0)
        })
        .await
    }

    /// Returns to the pool whatever exceeds `bytes`.
    pub fn shrink_to(&mut self, bytes: usize) {
        if bytes < self.bytes {
            self.set_bytes(bytes);
        }
    }

    /// Polls on a timer, because a Cloudflare Worker cannot wake one request from another.
    async fn wait_until(
        &mut self,
        try_reserve: impl Fn(&mut Self) -> bool,
    ) -> Result<(), MemoryExhausted> {
        let mut remaining = self.timeout;
        while !try_reserve(self) {
            if remaining.is_zero() {
                return Err(MemoryExhausted);
            }
            let _waiter = Waiter::new(&self.pool.waiter_count);
            let interval =
                MIN_POLL_INTERVAL + POLL_INTERVAL_PER_WAITER * self.pool.waiter_count.get();
            self.host.sleep(interval.min(remaining)).await;
            remaining = remaining.saturating_sub(interval);
        }
        Ok(())
    }

    /// Grows to `bytes` if that leaves `headroom` free under each limit. The limits that callers share
    /// are raised by `extra_bytes`.
    fn try_reserve(&mut self, bytes: usize, headroom: usize, extra_bytes: usize) -> bool {
        if bytes <= self.bytes {
            return true;
        }
        let [caller_limit, group_limit, total_limit] = self.pool.limits;
        let limits = [caller_limit, group_limit + extra_bytes, total_limit + extra_bytes];
        let has_room = self.pool.usage.borrow().iter().zip(self.owner.get_keys()).zip(limits).all(
            |((usage, key), limit)| {
                usage.get(key).unwrap_or(&0) + bytes - self.bytes + headroom <= limit
            },
        );
        if has_room {
            self.set_bytes(bytes);
        }
        has_room
    }

    fn set_bytes(&mut self, bytes: usize) {
        for (usage, key) in self.pool.usage.borrow_mut().iter_mut().zip(self.owner.get_keys()) {
            match usage.get(key).unwrap_or(&0) + bytes - self.bytes {
                0 => usage.remove(key),
                used_bytes => usage.insert(key.into(), used_bytes),
            };
        }
        if (self.bytes == 0) != (bytes == 0) {
            self.host.track_reservation(bytes > 0);
        }
        self.bytes = bytes;
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.shrink_to(0);
    }
}

/// Counts a waiting request until it is dropped.
struct Waiter<'a>(&'a Cell<u32>);

impl<'a> Waiter<'a> {
    fn new(waiter_count: &'a Cell<u32>) -> Self {
        waiter_count.update(|count| count + 1);
        Self(waiter_count)
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        self.0.update(|count| count - 1);
    }
}

impl From<MemoryExhausted> for HttpError {
    fn from(error: MemoryExhausted) -> Self {
        Self::new(ErrorCode::Unavailable, error).with_header(RETRY_AFTER, 1)
    }
}
