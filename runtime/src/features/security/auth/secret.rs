//! What the broker vouches for with a key of its own: tokens, and passwords that it has verified.
//! The key is made at the start and never leaves memory, so a restart ends all tokens.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use subtle::ConstantTimeEq;

use super::hash::Hash;
use super::users::Users;
use crate::storage::record::{RecordReader, RecordWriter};
use crate::types::refusal::StartError;
use crate::types::time::Time;

pub(super) struct Secret(Hmac<Sha256>);

/// Proof that the broker has seen something.
pub(super) struct Seal([u8; 32]);

impl PartialEq for Seal {
    fn eq(&self, other: &Self) -> bool {
        self.0.ct_eq(&other.0).into()
    }
}

/// What a genuine token says.
pub(super) struct Token {
    pub user: Box<str>,
    pub expires: Time,
}

/// Keeps a seal of one kind from passing for one of another.
enum Purpose {
    Token,
    Password,
    Audience,
}

impl Secret {
    pub fn new() -> Result<Self, StartError> {
        let mut key = [0; 64];
        getrandom::fill(&mut key).map_err(|why| StartError(format!("cannot make a key: {why}")))?;
        Ok(Self(Hmac::new(&key.into())))
    }

    /// A key whose seals hold for no other audience.
    pub fn for_audience(&self, audience: &str) -> Self {
        let head = RecordWriter::default().byte(Purpose::Audience as u8).bytes(audience);
        Self(self.0.clone().chain_update(head.finish()))
    }

    /// The seal of a password, as tried on `hash`.
    pub fn seal_password(&self, hash: &Hash, password: &[u8]) -> Seal {
        self.seal(Purpose::Password, Some(hash), password)
    }

    /// A token that holds until it expires, or its user's entry changes.
    pub fn write_token(&self, Token { user, expires }: &Token, users: Option<&Users>) -> String {
        let claim = RecordWriter::default().number(expires.as_millis()).rest(user.as_bytes());
        let claim = claim.finish();
        let Seal(seal) = self.seal_claim(user, &claim, users);
        URL_SAFE_NO_PAD.encode([&seal[..], &claim].concat())
    }

    pub fn read_token(&self, text: &str, users: Option<&Users>) -> Option<Token> {
        let bytes = URL_SAFE_NO_PAD.decode(text).ok()?;
        let (seal, claim) = bytes.split_first_chunk()?;
        let mut record = RecordReader(claim);
        let (expires, user) = (Time::from_millis(record.number()?), str::from_utf8(record.0).ok()?);
        (self.seal_claim(user, claim, users) == Seal(*seal))
            .then(|| Token { user: user.into(), expires })
    }

    fn seal_claim(&self, user: &str, claim: &[u8], users: Option<&Users>) -> Seal {
        let hash = users.and_then(|users| users.hash_of(user));
        self.seal(Purpose::Token, hash.map(|hash| &**hash), claim)
    }

    fn seal(&self, purpose: Purpose, hash: Option<&Hash>, content: &[u8]) -> Seal {
        let head =
            RecordWriter::default().byte(purpose as u8).bytes(hash.map_or(&[][..], Hash::digest));
        let mac = self.0.clone().chain_update(head.finish()).chain_update(content);
        Seal(mac.finalize().into_bytes().into())
    }
}
