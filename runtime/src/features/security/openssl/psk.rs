//! Pre-shared keys, in Mosquitto's format. No message quotes a file.

use std::collections::HashMap;
use std::ffi::{CString, c_char, c_int};
use std::sync::Arc;

use openssl::ssl::SslContextBuilder;

use crate::features::tls::options::Options;
use crate::host::files::{self, BadLine, Text};
use crate::types::refusal::StartError;

const EXPECTED_KEY: &str = "expected a key of 1 to 256 bytes, as two hexadecimal digits each";

/// The keys of a listener's clients.
pub(super) struct Keys {
    by_identity: Arc<HashMap<Vec<u8>, Vec<u8>>>,
    hint: CString,
}

impl Keys {
    pub fn read(options: &Options<'_>) -> Result<Option<Self>, StartError> {
        let Options { prefix, psk_file: path, psk_name: (key, hint), .. } = *options;
        if path.is_empty() {
            return Ok(None);
        }
        let bytes = files::read(&format!("{prefix}psk-file"), path)?;
        Ok(Some(Self {
            by_identity: parse(&Text::decode(&bytes)).map_err(|bad| bad.in_file(path))?.into(),
            hint: CString::new(hint).map_err(|_| options.mistake(key, "has a NUL"))?,
        }))
    }

    pub fn serve(&self, context: &mut SslContextBuilder) -> Result<(), StartError> {
        let keys = Arc::clone(&self.by_identity);
        context.set_psk_server_callback(move |_, identity, room| {
            Ok(identity.and_then(|it| keys.get(it)).and_then(|key| put(key, room)).unwrap_or(0))
        });
        if self.hint.is_empty() || set_hint(context, &self.hint) {
            return Ok(());
        }
        Err(super::context::cannot(openssl::error::ErrorStack::get()))
    }
}

/// Has a dialling end offer the one key of its file.
#[cfg(feature = "_dial")]
pub(super) fn offer(
    context: &mut SslContextBuilder,
    options: &Options<'_>,
) -> Result<(), StartError> {
    let path = options.psk_file;
    let key = decode(files::secret("psk-file", path)?.trim_ascii())
        .ok_or_else(|| BadLine::new(1, EXPECTED_KEY).in_file(path))?;
    let identity = [options.psk_name.1.as_bytes(), b"\0"].concat();
    context.set_psk_client_callback(move |_, _, for_identity, for_key| {
        Ok(put(&identity, for_identity).and_then(|_| put(&key, for_key)).unwrap_or(0))
    });
    Ok(())
}

/// Gives the length of `bytes`, if they fit.
fn put(bytes: &[u8], room: &mut [u8]) -> Option<usize> {
    room.get_mut(..bytes.len())?.copy_from_slice(bytes);
    Some(bytes.len())
}

#[allow(unsafe_code, reason = "the `openssl` crate can read a hint, but not set one")]
fn set_hint(context: &mut SslContextBuilder, hint: &CString) -> bool {
    unsafe extern "C" {
        fn SSL_CTX_use_psk_identity_hint(
            context: *mut openssl_sys::SSL_CTX,
            hint: *const c_char,
        ) -> c_int;
    }
    // SAFETY: The context is alive and not shared yet, and OpenSSL copies the string.
    unsafe { SSL_CTX_use_psk_identity_hint(context.as_ptr(), hint.as_ptr()) == 1 }
}

fn parse(text: &Text<'_>) -> Result<HashMap<Vec<u8>, Vec<u8>>, BadLine> {
    let mut keys = HashMap::new();
    for line in text.lines() {
        let (number, line) = line?;
        let bad = |why| BadLine::new(number, why);
        let (identity, key) = line.split_once(':').ok_or_else(|| bad("expected `IDENTITY:KEY`"))?;
        let identity = identity.trim_ascii();
        if !(1..=255).contains(&identity.len()) || identity.contains(char::is_control) {
            return Err(bad("expected an identity of 1 to 255 bytes, without control characters"));
        }
        let key = decode(key.trim_ascii()).ok_or_else(|| bad(EXPECTED_KEY))?;
        if keys.insert(identity.into(), key).is_some() {
            return Err(bad("an earlier line has the same identity"));
        }
    }
    Ok(keys)
}

/// Mosquitto reads a key as a number, so an odd first digit is a byte of its own.
fn decode(text: &str) -> Option<Vec<u8>> {
    let digits: Vec<_> = text.chars().map(|it| it.to_digit(16)).collect::<Option<_>>()?;
    let is_ambiguous = digits.len() % 2 == 1 && digits[0] == 0;
    let byte = |pair: &[u32]| pair.iter().fold(0, |byte, digit| 16 * byte + *digit as u8);
    let key = Vec::from_iter(digits.rchunks(2).rev().map(byte));
    (!is_ambiguous && (1..=256).contains(&key.len())).then_some(key)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_read_as_mosquitto_reads_them() {
        let keys = parse(&Text::decode(b"# pumps\r\n a b : 00Ff \r\n\nodd:abc\n")).unwrap();
        let expected = [(b"a b".to_vec(), vec![0, 0xFF]), (b"odd".to_vec(), vec![0x0A, 0xBC])];
        assert_eq!(keys, expected.into());
    }

    #[test]
    fn a_bad_line_is_named_and_not_quoted() {
        let long = format!("b:{}", "5e".repeat(257));
        for line in ["5ec2e7", ":5ec2e7", "b:", "b:+5ec2e7", "b:05ec2e7", "a:5ec2e7", &long] {
            let bad = parse(&Text::decode(format!("a:00\n{line}").as_bytes())).unwrap_err();
            assert!(bad.number == 2 && !bad.why.contains("5e"), "{line}: {bad:?}");
        }
    }
}
