//! Scans the field names of an `application/x-www-form-urlencoded` body.

use crate::door::field::{check_field_name, is_name_padding};
use crate::door::{FieldNameError, UpstreamQuery};
use alloc::vec::Vec;
use memchr::memchr2;

/// The decoded bytes of a name that are kept, after its padding. Every forbidden name is shorter.
const MAX_NAME_BYTES: usize = 256;

#[derive(Clone, Copy, Default)]
enum UrlencodedState {
    #[default]
    Name,
    /// After a `%` in a name.
    Escape,
    /// After a `%` and this hexadecimal digit.
    EscapeDigit(u8),
    Value,
}

#[derive(Default)]
pub(super) struct UrlencodedScanner {
    state: UrlencodedState,
    name: Vec<u8>,
}

impl UrlencodedScanner {
    pub fn scan_chunk(
        &mut self,
        mut chunk: &[u8],
        reserved: &UpstreamQuery,
    ) -> Result<(), FieldNameError> {
        while let Some((&byte, rest)) = chunk.split_first() {
            match (self.state, byte) {
                // Some servers also separate fields with a semicolon.
                (UrlencodedState::Value, _) => {
                    let Some(end) = memchr2(b'&', b';', chunk) else { break };
                    (self.state, chunk) =
                        (UrlencodedState::Name, chunk.get(end + 1..).unwrap_or_default());
                    continue;
                }
                (UrlencodedState::Escape, _) if byte.is_ascii_hexdigit() => {
                    self.state = UrlencodedState::EscapeDigit(byte)
                }
                (UrlencodedState::EscapeDigit(high), _) if byte.is_ascii_hexdigit() => {
                    self.push_byte(parse_hex_digit(high) << 4 | parse_hex_digit(byte));
                }
                // An incomplete escape is literal text, and `byte` is read again as part of the
                // name.
                (UrlencodedState::Escape, _) => {
                    self.push_byte(b'%');
                    continue;
                }
                (UrlencodedState::EscapeDigit(high), _) => {
                    self.push_byte(b'%');
                    self.push_byte(high);
                    continue;
                }
                (UrlencodedState::Name, b'=' | b'&' | b';') => {
                    check_field_name(&self.name, reserved)?;
                    self.name.clear();
                    self.state =
                        if byte == b'=' { UrlencodedState::Value } else { UrlencodedState::Name };
                }
                (UrlencodedState::Name, b'%') => self.state = UrlencodedState::Escape,
                (UrlencodedState::Name, b'+') => self.push_byte(b' '),
                (UrlencodedState::Name, _) => self.push_byte(byte),
            }
            chunk = rest;
        }
        Ok(())
    }

    fn push_byte(&mut self, byte: u8) {
        self.state = UrlencodedState::Name;
        if self.name.len() < MAX_NAME_BYTES && !(self.name.is_empty() && is_name_padding(byte)) {
            self.name.push(byte);
        }
    }
}

fn parse_hex_digit(digit: u8) -> u8 {
    char::from(digit).to_digit(16).unwrap_or_default() as u8
}
