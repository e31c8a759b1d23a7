//! Rejects deeply nested brackets before any table is built.
//!
//! The TOML parser allows 80 levels of brackets, and 80 parts in each dotted key between them.
//! Dropping the thousands of nested tables that this permits overflows a WASM runtime's stack.

use toml_parser::parser::{EventReceiver, parse_document};
use toml_parser::{ErrorSink, Source, Span};

/// A configuration that uses only inline tables needs a depth of four.
const MAX_DEPTH: usize = 6;

/// Returns the byte offset of the first bracket that exceeds [`MAX_DEPTH`].
pub(super) fn find_excess_nesting(text: &str) -> Option<usize> {
    let mut tracker = NestingTracker { depth: 0, excess_offset: None };
    parse_document(&Source::new(text).lex().into_vec(), &mut tracker, &mut ());
    tracker.excess_offset
}

struct NestingTracker {
    depth: usize,
    excess_offset: Option<usize>,
}

impl EventReceiver for NestingTracker {
    /// Returning `false` makes the parser skip to the closing bracket.
    fn array_open(&mut self, span: Span, _: &mut dyn ErrorSink) -> bool {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            self.excess_offset.get_or_insert(span.start());
        }
        self.excess_offset.is_none()
    }

    fn array_close(&mut self, _: Span, _: &mut dyn ErrorSink) {
        self.depth = self.depth.saturating_sub(1);
    }

    fn inline_table_open(&mut self, span: Span, errors: &mut dyn ErrorSink) -> bool {
        self.array_open(span, errors)
    }

    fn inline_table_close(&mut self, span: Span, errors: &mut dyn ErrorSink) {
        self.array_close(span, errors);
    }
}
