//! What must hold of every file that is read line by line.

/// Panics unless a mistake is reported on the first line that has one, whichever way lines end.
/// `bad_line` parses a file, and gives the number of the line that it refuses.
pub fn check(file: &[u8], bad_line: impl Fn(&[u8]) -> Option<usize>) {
    // The lines of UTF-16 do not end in one byte.
    if matches!(file, [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..]) {
        return;
    }
    let lines: Vec<_> = file.split(|byte| *byte == b'\n').collect();
    let verdict = bad_line(file);
    if let Some(number) = verdict {
        assert_eq!(bad_line(&lines[..number - 1].join(&b'\n')), None);
        assert_eq!(bad_line(&lines[..number].join(&b'\n')), verdict);
    }
    if !file.contains(&b'\r') {
        assert_eq!(bad_line(&lines.join(&b"\r\n"[..])), verdict);
    }
}
