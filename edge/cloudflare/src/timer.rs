//! Timers that can be dropped after their request has ended.
//!
//! The garbage collector frees an abandoned response, and any timer in it, outside a request
//! context, where `clearTimeout` throws. `worker::Delay` does not catch that exception, which
//! aborts the WASM instance and fails every request in flight.

use futures_channel::oneshot;
use std::time::Duration;
use wasm_bindgen::prelude::{Closure, JsValue, wasm_bindgen};

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_name = setTimeout)]
    fn set_timeout(callback: &Closure<dyn FnMut()>, milliseconds: f64) -> f64;

    #[wasm_bindgen(js_name = setInterval)]
    fn set_interval(callback: &Closure<dyn FnMut()>, milliseconds: f64) -> f64;

    #[wasm_bindgen(js_name = clearTimeout, catch)]
    fn clear_timeout(id: f64) -> Result<(), JsValue>;
}

struct Timer(f64);

impl Drop for Timer {
    fn drop(&mut self) {
        // If the request has ended, the runtime has already cancelled its timers.
        let _ = clear_timeout(self.0);
    }
}

/// Calls a function periodically, until it is dropped or its request ends.
pub struct Interval {
    _timer: Timer,
    _callback: Closure<dyn FnMut()>,
}

impl Interval {
    /// Calls `callback` after each `period`.
    pub fn start(period: Duration, callback: impl FnMut() + 'static) -> Self {
        let callback = Closure::new(callback);
        Self {
            _timer: Timer(set_interval(&callback, period.as_secs_f64() * 1000.0)),
            _callback: callback,
        }
    }
}

/// Waits for `duration`. Dropping the future cancels the timer.
pub async fn sleep(duration: Duration) {
    let (sender, receiver) = oneshot::channel();
    let callback = Closure::once(move || {
        let _ = sender.send(());
    });
    let _timer = Timer(set_timeout(&callback, duration.as_secs_f64() * 1000.0));
    let _ = receiver.await;
}
