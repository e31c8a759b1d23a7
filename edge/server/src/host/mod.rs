//! The interface to the platform that the service runs on.

pub mod body;
pub mod cache;
pub mod random;
pub mod store;

use async_trait::async_trait;
use body::Body;
use doorward_policy::Timestamp;
use doorward_store::InternalError;
use futures_util::future::{Either, select};
use std::net::IpAddr;
use std::pin::pin;
use std::time::Duration;

/// An HTTP request, received or sent.
pub type Request = http::Request<Body>;
/// An HTTP response, received or sent.
pub type Response = http::Response<Body>;

/// The severity of a log entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogLevel {
    /// A guarded call.
    Info,
    /// A rejected request.
    Warn,
    /// A failure of Doorward, or of a service that it depends on.
    Error,
}

/// The platform, for the duration of one request. A host contains no route and no rule.
#[async_trait(?Send)]
pub trait Host {
    /// Returns the wall-clock time.
    fn now(&self) -> Timestamp;

    /// Returns the time of a clock that never goes back, for leases. Its epoch is arbitrary.
    fn monotonic_now(&self) -> Timestamp {
        self.now()
    }

    /// Returns the most calls that an instance may reserve from a budget at once. An instance's
    /// unused reservation is lost when it stops.
    fn max_quota_reservation(&self) -> u32 {
        u32::MAX
    }

    /// Reports that this request has taken, or has returned, a share of the memory that other requests
    /// wait for. While it holds one, the host must soon drop it if its caller disconnects.
    fn track_reservation(&self, _is_held: bool) {}

    /// Fills `bytes` from a cryptographically secure generator.
    fn fill_random(&self, bytes: &mut [u8]) -> Result<(), InternalError>;

    /// Returns the client's address as the platform observed it. The client must not be able to set
    /// it.
    fn client_address(&self) -> Option<IpAddr>;

    /// Returns whether the request came directly from its client, so that the scheme of its URL is
    /// the one that the client used. That does not hold behind a proxy or a service binding.
    fn is_direct_request(&self) -> bool {
        false
    }

    /// Writes `line`, a JSON object, to the platform's log.
    fn write_log(&self, level: LogLevel, line: &str);

    /// Completes after `duration`.
    async fn sleep(&self, duration: Duration);

    /// Has `partition` run `command` in one transaction, with the policy of the [`crate::Service`]
    /// that sends it. A partition that has loaded another policy must run nothing, and fail.
    async fn call_partition(&self, partition: &str, command: &str)
    -> Result<String, InternalError>;

    /// Reads from a cache that may be stale, and may evict any entry.
    async fn cache_get(&self, key: &str) -> Result<Option<String>, InternalError>;

    /// Writes to that cache. `lifetime` is at least a minute.
    async fn cache_put(
        &self,
        key: &str,
        value: &str,
        lifetime: Duration,
    ) -> Result<(), InternalError>;

    /// Sends `request`, through the service binding named `binding` if there is one. It follows no
    /// redirect and uses no cache.
    async fn fetch(
        &self,
        request: Request,
        binding: Option<&str>,
    ) -> Result<Response, InternalError>;

    /// Sends a request to a URL that a client chose, and fails if its host has a private address.
    /// The default suits only a platform whose [`Host::fetch`] cannot reach a private network.
    async fn fetch_public(&self, request: Request) -> Result<Response, InternalError> {
        self.fetch(request, None).await
    }
}

impl dyn Host + '_ {
    /// Returns the output of `future`, or `None` if it takes longer than `timeout`.
    pub(crate) async fn with_timeout<T>(
        &self,
        timeout: Duration,
        future: impl Future<Output = T>,
    ) -> Option<T> {
        match select(pin!(future), self.sleep(timeout)).await {
            Either::Left((output, _)) => Some(output),
            Either::Right(_) => None,
        }
    }
}
