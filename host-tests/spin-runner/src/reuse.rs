//! Spin 4.4's rules for instance reuse, with its default limits.

use crate::guest::Guest;
use std::future::pending;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};
use tokio::time::{Sleep, sleep};
use wasmtime::component::{Component, TaskGroupId};
use wasmtime::{Result, Store, StoreContextMut, ensure};
use wasmtime_wasi_http::handler::{ShouldAccept, WorkerExpiration, WorkerState, WorkerStatus};

const REUSED_HANDLER: &str = "wasi:http/handler@0.3.0";
const HANDLER_PREFIXES: [&str; 2] = ["wasi:http/", "fermyon:spin/inbound-http"];
const MAX_REQUEST_COUNT: usize = 128;
const MAX_CONCURRENT_REQUEST_COUNT: usize = 16;
const IDLE_TIMEOUT: Duration = Duration::from_secs(1);

/// Fails unless the only HTTP handler of `component` is the one whose instances Spin reuses. Spin
/// instantiates any other handler for each request, and rejects a component that has two.
pub fn check_exports(component: &Component) -> Result<()> {
    let component_type = component.component_type();
    let handlers: Vec<&str> = component_type
        .exports(component.engine())
        .map(|(name, _)| name)
        .filter(|name| HANDLER_PREFIXES.iter().any(|prefix| name.starts_with(prefix)))
        .collect();
    ensure!(
        handlers == [REUSED_HANDLER],
        "Spin 4.4 reuses a component only if its one HTTP handler is {REUSED_HANDLER}, but this one exports {handlers:?}"
    );
    Ok(())
}

/// Limits the requests of one instance. A request has no timeout.
pub struct Limits;

impl WorkerState for Limits {
    type StoreData = Guest;
    type RequestData = ();

    fn should_accept_request(&self, concurrent_count: usize, total_count: usize) -> ShouldAccept {
        match (total_count, concurrent_count) {
            (MAX_REQUEST_COUNT.., _) => ShouldAccept::Never,
            (_, MAX_CONCURRENT_REQUEST_COUNT..) => ShouldAccept::No,
            _ => ShouldAccept::Yes,
        }
    }

    fn on_request_start(
        &self,
        _: StoreContextMut<'_, Guest>,
        (): (),
        _: TaskGroupId,
    ) -> Pin<Box<dyn Future<Output = ()> + Send + Sync>> {
        Box::pin(pending())
    }

    fn drop(&self, _: Store<Guest>, result: Result<()>) {
        result.unwrap_or_else(|error| eprintln!("an instance failed: {error:?}"));
    }
}

/// Expires an instance that has been idle for `IDLE_TIMEOUT`.
pub struct IdleTimeout(Pin<Box<Sleep>>);

impl IdleTimeout {
    /// Starts the timer of a new instance.
    pub fn new() -> Self {
        Self(Box::pin(sleep(IDLE_TIMEOUT)))
    }
}

impl WorkerExpiration for IdleTimeout {
    fn poll(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        status: WorkerStatus,
        status_since: Instant,
    ) -> Poll<()> {
        let WorkerStatus::Idle = status else { return Poll::Pending };
        self.0.as_mut().reset((status_since + IDLE_TIMEOUT).into());
        self.0.as_mut().poll(context)
    }
}
