//! A file of headers, as `curl -H @FILE` reads it.

use hyper::HeaderMap;
use hyper::header::{CONTENT_LENGTH, HeaderName, HeaderValue, TRANSFER_ENCODING};

use crate::host::files::{self, BadLine, Text};
use crate::types::refusal::StartError;

/// Reads a `Name: value` from each line of the file at `path`, if there is one. No error quotes it.
pub fn read_headers(setting: &str, path: &str) -> Result<HeaderMap, StartError> {
    let mut headers = HeaderMap::new();
    if path.is_empty() {
        return Ok(headers);
    }
    let bytes = files::read(setting, path)?;
    for line in Text::decode(&bytes).lines() {
        let (number, line) = line.map_err(|bad| bad.in_file(path))?;
        let bad = |why: &str| BadLine::new(number, why).in_file(path);
        let header = line.split_once(':').and_then(|(name, value)| {
            Some((
                name.trim().parse::<HeaderName>().ok()?,
                value.trim().parse::<HeaderValue>().ok()?,
            ))
        });
        match header.ok_or_else(|| bad("expected a header, such as `Authorization: Bearer …`"))? {
            (CONTENT_LENGTH | TRANSFER_ENCODING, _) => {
                return Err(bad("the broker sets this header"));
            }
            (name, value) => {
                _ = headers.try_append(name, value).map_err(|_| bad("too many headers"))?
            }
        }
    }
    Ok(headers)
}
