//! All terminal output. Control characters are escaped, so text from a server or a file cannot
//! inject terminal escape sequences or line breaks.

use crate::error::ExitKind;
use serde_json::Value;
use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;
use tabwriter::TabWriter;

/// A command's result, in both JSON and text form.
pub struct CommandOutput {
    json: Value,
    lines: Vec<String>,
    exit: ExitKind,
}

impl CommandOutput {
    /// Creates a successful result with the JSON form `json` and no text.
    pub fn new(json: Value) -> Self {
        Self { json, lines: Vec::new(), exit: ExitKind::Done }
    }

    /// Appends one line to the text form.
    pub fn with_line(self, line: impl Display) -> Self {
        self.with_lines([line])
    }

    /// Appends `lines` to the text form.
    pub fn with_lines(mut self, lines: impl IntoIterator<Item: Display>) -> Self {
        self.lines.extend(lines.into_iter().map(|line| line.to_string()));
        self
    }

    /// Sets the exit code.
    pub fn with_exit(self, exit: ExitKind) -> Self {
        Self { exit, ..self }
    }

    /// Prints the JSON form if `json` is set, otherwise the text form, and returns the exit code. A
    /// closed pipe is not an error.
    pub fn print(self, json: bool) -> ExitCode {
        let lines = if json { vec![self.json.to_string()] } else { self.lines };
        let text: String = lines.iter().map(|line| escape_control_chars(line) + "\n").collect();
        match io::stdout().write_all(text.as_bytes()) {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => {
                print_stderr(format!("doorward: cannot print the result: {error}"));
                ExitCode::from(ExitKind::System as u8)
            }
            _ => ExitCode::from(self.exit as u8),
        }
    }
}

/// Prints a progress or diagnostic line to standard error.
pub fn print_stderr(line: impl Display) {
    writeln!(io::stderr(), "{}", escape_control_chars(&line.to_string())).ok();
}

/// Formats `rows` as lines with aligned columns. A row with an overlong cell before its last is left
/// unaligned, so that it does not widen every other row.
pub fn format_table<const N: usize>(rows: &[[String; N]]) -> Vec<String> {
    const MAX_ALIGNED_CHARS: usize = 60;
    // Escaping comes first, so that no cell contains a tab or a line break.
    let rows = Vec::from_iter(
        rows.iter().map(|row| row.each_ref().map(|cell| escape_control_chars(cell))),
    );
    let is_alignable = |row: &&[String; N]| {
        row.iter().rev().skip(1).all(|cell| cell.chars().count() <= MAX_ALIGNED_CHARS)
    };
    let mut writer = TabWriter::new(Vec::new()).minwidth(0).padding(2);
    for row in rows.iter().filter(is_alignable) {
        // Writing to a `Vec` cannot fail.
        writeln!(writer, "{}", row.join("\t")).ok();
    }
    let aligned = String::from_utf8_lossy_owned(writer.into_inner().unwrap_or_default());
    let mut aligned_lines = aligned.lines();
    let format_row = |row| match is_alignable(&row).then(|| aligned_lines.next()).flatten() {
        Some(line) => line.trim_end().into(),
        None => row.join("  ").trim_end().into(),
    };
    rows.iter().map(format_row).collect()
}

/// Escapes control characters, line separators and bidirectional formatting characters as `\uXXXX`.
/// That is JSON's escape syntax, so a line of JSON keeps its value.
fn escape_control_chars(line: &str) -> String {
    let mut escaped = String::with_capacity(line.len());
    for c in line.chars() {
        if c.is_control() || matches!(c, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}') {
            escaped += &format!("\\u{:04x}", u32::from(c));
        } else {
            escaped.push(c);
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::format_table;

    #[test]
    fn table_aligns_by_display_width_and_skips_overlong_cells() {
        let overlong = "x".repeat(61);
        let rows = [
            ["  ID", "NAME", "ROLE"],
            ["世界", "", "a\nb"],
            [&overlong, "b", "c"],
            ["1", "\t", ""],
        ];
        assert_eq!(
            format_table(&rows.map(|row| row.map(String::from))),
            [
                "  ID  NAME    ROLE",
                r"世界          a\u000ab",
                &format!("{overlong}  b  c"),
                r"1     \u0009",
            ]
        );
    }
}
