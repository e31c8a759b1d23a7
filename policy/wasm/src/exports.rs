//! The exported functions. The module owns every buffer and takes no pointer, so a host cannot pass
//! an invalid one.

#![allow(
    unsafe_code,
    reason = "`no_mangle` names an export; the module links nothing else that could share the name"
)]

use crate::response::{RequestError, Response};
use crate::runtime::Global;
use crate::{Engine, MAX_REQUEST};
use alloc::vec;
use alloc::vec::Vec;
use core::cell::RefCell;
use doorward_frame::{CheckResult, check_frame, check_prepared_frame, to_safe_integer};

const FRAME_SIZE: usize = 16 * 1024;

static ENGINE: Global<Engine> = Global(RefCell::new(Engine::new()));
/// The request buffer. It is `None` after a `length` above [`MAX_REQUEST`].
static REQUEST: Global<Option<Vec<u8>>> = Global(RefCell::new(Some(Vec::new())));
static RESPONSE: Global<Vec<u8>> = Global(RefCell::new(Vec::new()));
static FRAME: Global<[u8; FRAME_SIZE]> = Global(RefCell::new([0; FRAME_SIZE]));

/// Allocates the buffer for a request of `length` bytes. Returns null if that is too large.
#[unsafe(no_mangle)]
extern "C" fn doorward_request(length: usize) -> *mut u8 {
    let mut request = REQUEST.0.borrow_mut();
    *request = (length <= MAX_REQUEST).then(|| vec![0; length]);
    request.as_mut().map_or(core::ptr::null_mut(), Vec::as_mut_ptr)
}

/// Consumes the buffered request. The response is a four-byte little-endian length followed by
/// JSON.
#[unsafe(no_mangle)]
extern "C" fn doorward_call() -> *const u8 {
    let json = match REQUEST.0.replace(Some(Vec::new())) {
        Some(request) => ENGINE.0.borrow_mut().handle_request(&request),
        None => Response::from(RequestError::TooLarge).into_json(),
    };
    let mut response = RESPONSE.0.borrow_mut();
    *response = [&json.len().to_le_bytes(), json.as_bytes()].concat();
    response.as_ptr()
}

/// Returns the buffer to which policy/js writes a frame.
#[unsafe(no_mangle)]
extern "C" fn doorward_frame() -> *mut u8 {
    FRAME.0.as_ptr().cast()
}

/// Authorizes the first `length` bytes of the frame buffer under the policy with the handle
/// `policy`.
#[unsafe(no_mangle)]
extern "C" fn doorward_check(
    policy: f64,
    length: usize,
    expires_at: f64,
    revoked: u32,
    now: f64,
) -> i32 {
    let (engine, frame) = (ENGINE.0.borrow(), FRAME.0.borrow());
    encode_check_result(|| {
        let policy = engine.handles.get_policy(to_safe_integer(policy)?)?;
        check_frame(policy, frame.get(..length)?, expires_at, revoked != 0, now)
    })
}

/// Authorizes the first `length` bytes of the frame buffer for the credential with the handle
/// `prepared`.
#[unsafe(no_mangle)]
extern "C" fn doorward_check_prepared(prepared: f64, length: usize, now: f64) -> i32 {
    let (engine, frame) = (ENGINE.0.borrow(), FRAME.0.borrow());
    encode_check_result(|| {
        check_prepared_frame(
            engine.handles.get_prepared(to_safe_integer(prepared)?)?,
            frame.get(..length)?,
            now,
        )
    })
}

/// Returns 0 for an invalid frame, 1 if the call is allowed, and otherwise 2 plus the index of the
/// error in the `denials` operation's list.
fn encode_check_result(run_check: impl FnOnce() -> Option<CheckResult>) -> i32 {
    match run_check() {
        None => 0,
        Some(Ok(())) => 1,
        Some(Err(error)) => 2 + error as i32,
    }
}
