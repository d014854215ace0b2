//! The keys that tokens are verified with. A key is used only with the algorithms of its own kind.

use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::jwk::{AlgorithmParameters, Jwk, PublicKeyUse};
use jsonwebtoken::{Algorithm, DecodingKey, Validation, decode, decode_header};
use serde::Deserialize;

use super::claims::Claims;
use crate::types::refusal::Refusal;

/// A token without a `kid` is tried with each.
const MOST_KEYS: usize = 100;
/// RFC 7518 asks for as many bytes as the hash has, since a token lets a secret be guessed offline.
const SHORTEST_SECRET: usize = 32;

#[derive(Default)]
pub(super) struct Keys(Vec<Key>);

struct Key {
    id: Option<String>,
    /// The only one that it is for, if its owner has said so.
    algorithm: Option<Algorithm>,
    key: DecodingKey,
}

/// Why a token is not believed.
pub(super) enum Unverified {
    /// None have been fetched yet.
    NoKeys,
    UnknownKey,
    Malformed(&'static str),
}

impl From<Unverified> for Refusal {
    fn from(why: Unverified) -> Self {
        match why {
            Unverified::NoKeys => Self::failed("the keys for tokens could not be fetched yet"),
            Unverified::UnknownKey => Self::not_authorized("no key verifies the token's signature"),
            Unverified::Malformed(why) => Self::not_authorized(why),
        }
    }
}

impl Keys {
    /// Reads a JWKS, one JWK, or public keys and certificates in PEM.
    pub fn read_public(text: &str) -> Result<Self, String> {
        let is_json = text.trim_start().starts_with('{');
        let keys = if is_json { read_jwks(text)? } else { read_pem(text)? };
        match keys.len() {
            0 => Err("it has no public key for signatures, in PEM or as a JWKS".to_owned()),
            1..=MOST_KEYS => Ok(Self(keys)),
            _ => Err(format!("it has more than {MOST_KEYS} keys")),
        }
    }

    /// Reads a secret from each line that is neither empty nor a comment.
    pub fn read_secrets(text: &str) -> Result<Self, String> {
        let read = |line: &str| match DecodingKey::from_secret(line.as_bytes()) {
            _ if line.starts_with("-----BEGIN") => {
                Err("a key in PEM belongs in `jwt.keys`".to_owned())
            }
            Ok(key) if line.len() >= SHORTEST_SECRET => Ok(Key { id: None, algorithm: None, key }),
            _ => Err(format!("a secret needs at least {SHORTEST_SECRET} bytes")),
        };
        let lines =
            text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
        let keys = lines.map(read).collect::<Result<Vec<_>, _>>()?;
        match keys.len() {
            1..=MOST_KEYS => Ok(Self(keys)),
            _ => Err(format!("it must have 1 to {MOST_KEYS} secrets, one on each line")),
        }
    }

    pub fn verify(&self, token: &str) -> Result<Claims, Unverified> {
        let header = decode_header(token).map_err(|_| {
            Unverified::Malformed("the token is malformed or unsigned, or has an algorithm such as ES512 that is not read")
        })?;
        // The claims are judged by the broker's clock.
        let mut validation = Validation::new(header.alg);
        (validation.validate_exp, validation.validate_aud) = (false, false);
        validation.required_spec_claims.clear();
        let fits = |it: &&Key| {
            it.key.family().algorithms().contains(&header.alg)
                && it.algorithm.is_none_or(|own| own == header.alg)
                && it.id.as_ref().zip(header.kid.as_ref()).is_none_or(|(own, named)| own == named)
        };
        for Key { key, .. } in self.0.iter().filter(fits) {
            match decode(token, key, &validation) {
                Ok(verified) => return Ok(verified.claims),
                Err(error) if matches!(error.kind(), ErrorKind::Json(_)) => {
                    return Err(Unverified::Malformed(
                        "in a token, `sub` and `iss` are text, `exp` and `nbf` numbers, and `aud`, `read` and `write` texts",
                    ));
                }
                Err(_) => {}
            }
        }
        Err(if self.0.is_empty() { Unverified::NoKeys } else { Unverified::UnknownKey })
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// Issuers also list keys for encryption, and of kinds that are unknown here. Those are passed over.
fn read_jwks(text: &str) -> Result<Vec<Key>, String> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Document {
        Set { keys: Vec<serde_json::Value> },
        One(serde_json::Value),
    }

    let all = match serde_json::from_str(text).map_err(|error| format!("it is no JSON: {error}"))? {
        Document::Set { keys } => keys,
        Document::One(key) => vec![key],
    };
    let read = |key| {
        let jwk: Jwk = serde_json::from_value(key).ok()?;
        let is_public = !matches!(jwk.algorithm, AlgorithmParameters::OctetKey(_));
        let is_for_signatures =
            matches!(jwk.common.public_key_use, None | Some(PublicKeyUse::Signature));
        let key = DecodingKey::from_jwk(&jwk).ok().filter(|_| is_public && is_for_signatures)?;
        let algorithm =
            jwk.common.key_algorithm.map(|it| it.to_string().parse()).transpose().ok()?;
        Some(Key { id: jwk.common.key_id, algorithm, key })
    };
    Ok(all.into_iter().filter_map(read).collect())
}

fn read_pem(text: &str) -> Result<Vec<Key>, String> {
    const BEGIN: &str = "-----BEGIN ";
    let read = |(section, number): (&str, usize)| {
        let pem = [BEGIN, section].concat();
        let readers =
            [DecodingKey::from_rsa_pem, DecodingKey::from_ec_pem, DecodingKey::from_ed_pem];
        match readers.iter().find_map(|read| read(pem.as_bytes()).ok()) {
            _ if section.contains("PRIVATE KEY-----") => {
                Err("it holds a private key; give the public one".to_owned())
            }
            Some(key) => Ok(Key { id: None, algorithm: None, key }),
            None => Err(format!("its section {number} is no public key of RSA, ECDSA or Ed25519")),
        }
    };
    text.split(BEGIN).skip(1).zip(1..).map(read).collect()
}
