//! Lets `curl 'localhost:8080/v1/events?topic=a&where=price<100'` work as typed.
//!
//! Browsers and libraries escape `<` in a URL. `curl` does not, and hyper would refuse the request
//! without saying why. Only a connection's first line is mended, since only hyper knows where
//! later requests begin.

use tokio::io::ReadBuf;

const UNESCAPED: &[u8] = b"<>\"`";

#[derive(Default)]
pub(super) struct FirstLine {
    is_over: bool,
    /// Input that has grown, and that hyper has yet to take.
    mended: Vec<u8>,
}

impl FirstLine {
    /// Mends what a read has put into `input` from `start` on.
    pub fn mend(&mut self, input: &mut ReadBuf<'_>, start: usize) {
        if self.is_over {
            return;
        }
        let read = &input.filled()[start..];
        let end = read.iter().position(|byte| *byte == b'\n');
        self.is_over = end.is_some();
        let (line, rest) = read.split_at(end.unwrap_or(read.len()));
        if !line.iter().any(|byte| UNESCAPED.contains(byte)) {
            return;
        }
        for &byte in line {
            if UNESCAPED.contains(&byte) {
                self.mended.extend(percent_encoding::percent_encode_byte(byte).bytes());
            } else {
                self.mended.push(byte);
            }
        }
        self.mended.extend_from_slice(rest);
        input.set_filled(start);
        self.give(input);
    }

    /// Moves mended bytes into `input`, and says whether there were any.
    pub fn give(&mut self, input: &mut ReadBuf<'_>) -> bool {
        let count = self.mended.len().min(input.remaining());
        input.put_slice(&self.mended[..count]);
        self.mended = self.mended.split_off(count);
        count > 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_first_line_is_mended_however_reads_cut_it() {
        let request = b"POST /<a>?b=\"c\" HTTP/1.1\r\nd: <e>\r\n\r\n<f>";
        for size in 1..=request.len() {
            let (mut line, mut reads) = (FirstLine::default(), request.chunks(size));
            let (mut space, mut seen) = (vec![0; size], Vec::new());
            loop {
                let mut input = ReadBuf::new(&mut space);
                if !line.give(&mut input) {
                    let Some(read) = reads.next() else { break };
                    input.put_slice(read);
                    line.mend(&mut input, 0);
                }
                seen.extend_from_slice(input.filled());
            }
            assert_eq!(seen, b"POST /%3Ca%3E?b=%22c%22 HTTP/1.1\r\nd: <e>\r\n\r\n<f>");
        }
    }
}
