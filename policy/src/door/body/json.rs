//! Scans the top-level keys of a JSON body. A JSON parser would buffer each string, whose length
//! has no bound, so this tracks only strings and nesting. It does not validate: the upstream does.

use crate::door::FieldNameError;
use alloc::string::String;
use alloc::vec::Vec;
use memchr::memchr2;

const METHOD_KEY: &str = "_method";
/// The length of [`METHOD_KEY`] with each character as a `\u` escape, and its quotes.
const MAX_KEY_BYTES: usize = METHOD_KEY.len() * 6 + 2;

#[derive(Clone, Copy, Default)]
enum JsonState {
    #[default]
    BeforeObject,
    BetweenStrings,
    InString,
    AfterBackslash,
    /// The body is not an object, or the object has ended.
    Finished,
}

#[derive(Default)]
pub(super) struct JsonScanner {
    state: JsonState,
    depth: u64,
    /// Whether the current string, or else the next, is a top-level key.
    is_key: bool,
    /// That key as written, with its quotes, truncated to [`MAX_KEY_BYTES`].
    key: Vec<u8>,
}

impl JsonScanner {
    pub fn scan_chunk(&mut self, mut chunk: &[u8]) -> Result<(), FieldNameError> {
        loop {
            if matches!(self.state, JsonState::InString) && !self.is_key {
                let end = memchr2(b'"', b'\\', chunk).unwrap_or(chunk.len());
                chunk = chunk.get(end..).unwrap_or_default();
            }
            let Some((&byte, rest)) = chunk.split_first() else { return Ok(()) };
            chunk = rest;
            match (self.state, byte) {
                (JsonState::Finished, _) => return Ok(()),
                (JsonState::BeforeObject, b' ' | b'\t' | b'\r' | b'\n' | 0xEF | 0xBB | 0xBF) => {}
                (JsonState::BeforeObject, b'{') => {
                    (self.state, self.depth, self.is_key) = (JsonState::BetweenStrings, 1, true);
                }
                (JsonState::BeforeObject, _) => self.state = JsonState::Finished,
                (JsonState::BetweenStrings, b'{' | b'[') => self.depth += 1,
                (JsonState::BetweenStrings, b'}' | b']') if self.depth == 1 => {
                    self.state = JsonState::Finished
                }
                (JsonState::BetweenStrings, b'}' | b']') => self.depth -= 1,
                (JsonState::BetweenStrings, b',') => self.is_key = self.depth == 1,
                (JsonState::BetweenStrings, b'"') | (JsonState::AfterBackslash, _) => {
                    self.push_byte(byte, JsonState::InString);
                }
                (JsonState::BetweenStrings, _) => {}
                (JsonState::InString, b'"') => {
                    self.push_byte(byte, JsonState::BetweenStrings);
                    self.check_key()?;
                }
                (JsonState::InString, b'\\') => self.push_byte(byte, JsonState::AfterBackslash),
                (JsonState::InString, _) => self.push_byte(byte, JsonState::InString),
            }
        }
    }

    pub fn is_finished(&self) -> bool {
        matches!(self.state, JsonState::Finished)
    }

    fn push_byte(&mut self, byte: u8, next_state: JsonState) {
        self.state = next_state;
        if self.is_key && self.key.len() < MAX_KEY_BYTES {
            self.key.push(byte);
        }
    }

    fn check_key(&mut self) -> Result<(), FieldNameError> {
        let is_override = matches!(self.key.get(1), Some(b'_' | b'\\'))
            && serde_json::from_slice::<String>(&self.key)
                .is_ok_and(|key| key.eq_ignore_ascii_case(METHOD_KEY));
        self.key.clear();
        self.is_key = false;
        if is_override { Err(FieldNameError::MethodOverride) } else { Ok(()) }
    }
}
