//! Virtual time, which advances only when a timer fires.

use doorward_policy::Timestamp;
use futures_channel::oneshot;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::time::Duration;

pub struct VirtualClock {
    now: Cell<Timestamp>,
    step_count: Cell<u64>,
    /// Orders the events within one millisecond.
    sequence_number: Cell<u64>,
    timers: RefCell<BTreeMap<EventTime, oneshot::Sender<()>>>,
}

/// A point in the total order of events. No two are equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct EventTime {
    pub time: Timestamp,
    sequence_number: u64,
}

impl VirtualClock {
    pub fn new() -> Self {
        let now = Cell::new(Timestamp::from_seconds(1_800_000_000));
        Self {
            now,
            step_count: Cell::default(),
            sequence_number: Cell::default(),
            timers: RefCell::default(),
        }
    }

    pub fn now(&self) -> Timestamp {
        self.now.get()
    }

    pub fn next_event_time(&self) -> EventTime {
        self.sequence_number.update(|sequence_number| sequence_number + 1);
        EventTime { time: self.now(), sequence_number: self.sequence_number.get() }
    }

    pub fn step_count(&self) -> u64 {
        self.step_count.get()
    }

    pub async fn sleep(&self, duration: Duration) {
        let (sender, receiver) = oneshot::channel();
        self.timers
            .borrow_mut()
            .insert(EventTime { time: self.now() + duration, ..self.next_event_time() }, sender);
        receiver.await.unwrap();
    }

    pub fn jump_forward(&self, duration: Duration) {
        self.now.update(|now| now + duration);
    }

    /// Fires the earliest timer whose future has not been dropped.
    pub fn fire_next_timer(&self) {
        let timers = std::iter::from_fn(|| self.timers.borrow_mut().pop_first());
        let due =
            timers.filter_map(|(due, sender)| sender.send(()).ok().map(|()| due)).next().unwrap();
        self.now.update(|now| now.max(due.time));
        self.step_count.update(|steps| steps + 1);
    }
}
