//! Frees the memory of requests that the runtime has cancelled.
//!
//! When a client disconnects, the runtime stops the request's timers and I/O without notification,
//! and its future and response stream are never polled or dropped again. Each one is therefore
//! registered here, and a sweep drops those that are inactive. The sweep also drops a response that
//! holds a memory reservation and is not being read.

use crate::timer::Interval;
use doorward_server::InternalError;
use futures_util::Stream;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::pin::Pin;
use std::rc::{Rc, Weak};
use std::task::{Context, Poll};
use std::time::Duration;
use wasm_bindgen::JsValue;

/// The heartbeat interval, and the minimum time between two sweeps. Inactivity is counted in
/// sweeps, so a long computation, which delays both, cannot make a request appear cancelled.
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);
const MAX_IDLE_SWEEPS_WITH_HEARTBEAT: u64 = 3;
/// A client that stops reading loses its reservation before the requests that wait for it time out.
const MAX_UNREAD_SWEEPS: u64 = 15;
/// No timeout is longer than 600 seconds, so a live request is polled within this many sweeps.
const MAX_IDLE_SWEEPS: u64 = 660;

thread_local! {
    static ENTRIES: RefCell<BTreeMap<u64, Weak<dyn Entry>>> = RefCell::default();
    static NEXT_ID: Cell<u64> = const { Cell::new(0) };
    static SWEEP_COUNT: Cell<u64> = const { Cell::new(0) };
    static LAST_SWEEP_MILLIS: Cell<u64> = const { Cell::new(0) };
}

/// The activity record that the future and the response stream of one request share.
#[derive(Default)]
pub struct Activity {
    /// The value of `SWEEP_COUNT` at the latest poll or heartbeat.
    last_sweep: Rc<Cell<u64>>,
    /// The value of `SWEEP_COUNT` when the response last yielded a chunk, or `None` if the client
    /// has requested the next chunk.
    unread_since: Cell<Option<u64>>,
    reservation_count: Cell<u32>,
    /// Runs while the request holds a reservation, so that a cancellation is detected in seconds.
    heartbeat: Cell<Option<Interval>>,
}

impl Activity {
    /// Counts a memory reservation that was acquired or, if `is_held` is false, released.
    pub fn track_reservation(&self, is_held: bool) {
        self.reservation_count.update(|count| if is_held { count + 1 } else { count - 1 });
        let heartbeat = self.heartbeat.take();
        if self.reservation_count.get() > 0 {
            let last_sweep = self.last_sweep.clone();
            let start_heartbeat =
                || Interval::start(SWEEP_INTERVAL, move || last_sweep.set(SWEEP_COUNT.get()));
            self.heartbeat.set(Some(heartbeat.unwrap_or_else(start_heartbeat)));
        }
    }

    fn is_cancelled(&self) -> bool {
        let count_sweeps = |since| SWEEP_COUNT.get() - since;
        if self.reservation_count.get() == 0 {
            return count_sweeps(self.last_sweep.get()) > MAX_IDLE_SWEEPS;
        }
        count_sweeps(self.last_sweep.get()) > MAX_IDLE_SWEEPS_WITH_HEARTBEAT
            || self.unread_since.get().is_some_and(|since| count_sweeps(since) > MAX_UNREAD_SWEEPS)
    }
}

/// Drops the futures and streams of cancelled requests. Does nothing if the previous sweep was less
/// than `SWEEP_INTERVAL` before `now_millis`.
pub fn sweep_cancelled_requests(now_millis: u64) {
    if now_millis < LAST_SWEEP_MILLIS.get() + SWEEP_INTERVAL.as_millis() as u64 {
        return;
    }
    LAST_SWEEP_MILLIS.set(now_millis);
    SWEEP_COUNT.set(SWEEP_COUNT.get() + 1);
    let is_cancelled = |_: &u64, entry: &mut Weak<dyn Entry>| {
        entry.upgrade().is_none_or(|entry| entry.is_cancelled())
    };
    let cancelled: Vec<_> =
        ENTRIES.with_borrow_mut(|entries| entries.extract_if(.., is_cancelled).collect());
    cancelled.iter().filter_map(|(_, entry)| entry.upgrade()).for_each(|entry| entry.clear());
}

trait Entry {
    fn is_cancelled(&self) -> bool;
    fn clear(&self);
}

struct Slot<T> {
    activity: Rc<Activity>,
    value: RefCell<Option<T>>,
}

impl<T> Entry for Slot<T> {
    /// A value that is borrowed is being polled.
    fn is_cancelled(&self) -> bool {
        self.activity.is_cancelled() && self.value.try_borrow_mut().is_ok()
    }

    fn clear(&self) {
        self.value.take();
    }
}

/// A future or a stream that a sweep may drop. Polling it afterwards returns an error.
pub struct Cancellable<T> {
    id: u64,
    slot: Rc<Slot<T>>,
}

impl<T: Unpin + 'static> Cancellable<T> {
    /// Registers `value` as a part of the request with `activity`.
    pub fn new(value: T, activity: Rc<Activity>) -> Self {
        activity.last_sweep.set(SWEEP_COUNT.get());
        let (id, slot) =
            (NEXT_ID.get(), Rc::new(Slot { activity, value: RefCell::new(Some(value)) }));
        NEXT_ID.set(id + 1);
        ENTRIES
            .with_borrow_mut(|entries| entries.insert(id, Rc::downgrade(&slot) as Weak<dyn Entry>));
        Self { id, slot }
    }

    fn poll_value<R>(&self, poll: impl FnOnce(Pin<&mut T>) -> R) -> Option<R> {
        self.slot.activity.last_sweep.set(SWEEP_COUNT.get());
        self.slot.value.borrow_mut().as_mut().map(|value| poll(Pin::new(value)))
    }
}

impl<T> Drop for Cancellable<T> {
    fn drop(&mut self) {
        ENTRIES.with_borrow_mut(|entries| entries.remove(&self.id));
    }
}

const CANCELLED_MESSAGE: &str = "the request was inactive for too long";

impl<T, F: Future<Output = Result<T, JsValue>> + Unpin + 'static> Future for Cancellable<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        self.poll_value(|future| future.poll(context))
            .unwrap_or_else(|| Poll::Ready(Err(CANCELLED_MESSAGE.into())))
    }
}

impl<T, S: Stream<Item = Result<T, InternalError>> + Unpin + 'static> Stream for Cancellable<S> {
    type Item = S::Item;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let poll = self.poll_value(|stream| stream.poll_next(context));
        let poll =
            poll.unwrap_or_else(|| Poll::Ready(Some(Err(InternalError::new(CANCELLED_MESSAGE)))));
        self.slot.activity.unread_since.set(poll.is_ready().then(|| SWEEP_COUNT.get()));
        poll
    }
}
