//! Password hashes: Mosquitto's two kinds, Argon2id, and the PBKDF2 of `mosquitto-go-auth`.

use argon2::password_hash::phc::PasswordHash;
use argon2::{Algorithm, Argon2, Params, Version};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use sha2::{Digest, Sha256, Sha512};
use subtle::ConstantTimeEq;

/// A mistyped cost must not take the machine's memory, or stop all logins.
const MAX_ARGON2_KIB: u32 = 1 << 20;
const MAX_ARGON2_PASSES: u32 = 100;
const MAX_PBKDF2_ROUNDS: u32 = 10_000_000;
/// What Mosquitto 2.0 and 2.1 write. They let nobody in by a hash with another salt.
const SALT_SIZES: [usize; 2] = [12, 64];

/// What a password is checked against.
#[derive(Clone, PartialEq, Eq)]
pub struct Hash {
    scheme: Scheme,
    salt: Vec<u8>,
    digest: Vec<u8>,
}

#[derive(Clone, PartialEq, Eq)]
enum Scheme {
    /// `$6$SALT$DIGEST`. Despite its mark it is one round, and not that of `crypt`.
    Sha512,
    /// `$7$ROUNDS$SALT$DIGEST` or `PBKDF2$sha512$ROUNDS$SALT$DIGEST`, with HMAC-SHA-512.
    Pbkdf2 {
        rounds: u32,
    },
    /// `PBKDF2$sha256$ROUNDS$SALT$DIGEST`
    Pbkdf2Sha256 {
        rounds: u32,
    },
    Argon2id(Version, Params),
}

impl Hash {
    /// Reads what follows the user name in a password file.
    pub(super) fn parse(text: &str) -> Result<Self, &'static str> {
        const DAMAGED: &str = "the password hash is damaged, or is not one of Mosquitto's";
        let read = |rounds: &str| match rounds.parse().map_err(|_| DAMAGED)? {
            rounds @ 1..=MAX_PBKDF2_ROUNDS => Ok(rounds),
            _ => Err("the hash must have from 1 to 10,000,000 rounds"),
        };
        let (scheme, salt, digest) = match text.split('$').collect::<Vec<_>>()[..] {
            ["", "6", salt, digest] => (Scheme::Sha512, salt, digest),
            ["", "7", rounds, salt, digest] | ["PBKDF2", "sha512", rounds, salt, digest] => {
                (Scheme::Pbkdf2 { rounds: read(rounds)? }, salt, digest)
            }
            ["PBKDF2", "sha256", rounds, salt, digest] => {
                (Scheme::Pbkdf2Sha256 { rounds: read(rounds)? }, salt, digest)
            }
            ["", "argon2id", ..] => {
                return Self::parse_argon2(text).ok_or(DAMAGED)?.if_affordable();
            }
            ["", "6" | "7", ..] | ["PBKDF2", ..] => return Err(DAMAGED),
            _ => {
                return Err("expected a `$6$`, `$7$` or `$argon2id$` hash; \
                            `mosquitto_passwd -U` hashes a file of plain passwords");
            }
        };
        let decode = |text| STANDARD.decode(text).map_err(|_| DAMAGED);
        let hash = Self { scheme, salt: decode(salt)?, digest: decode(digest)? };
        let is_whole = match text.starts_with('$') {
            true => {
                hash.digest.len() == Sha512::output_size() && SALT_SIZES.contains(&hash.salt.len())
            }
            false => (16..=128).contains(&hash.digest.len()),
        };
        is_whole.then_some(hash).ok_or(DAMAGED)
    }

    fn parse_argon2(text: &str) -> Option<Self> {
        let parsed = PasswordHash::new(text).ok()?;
        let version = parsed.version.map_or(Some(Version::V0x10), |it| it.try_into().ok())?;
        Some(Self {
            scheme: Scheme::Argon2id(version, Params::try_from(&parsed).ok()?),
            salt: parsed.salt?.as_ref().to_vec(),
            digest: parsed.hash?.as_bytes().to_vec(),
        })
    }

    fn if_affordable(self) -> Result<Self, &'static str> {
        match &self.scheme {
            Scheme::Argon2id(_, it)
                if it.m_cost() > MAX_ARGON2_KIB || it.t_cost() > MAX_ARGON2_PASSES =>
            {
                Err("an Argon2id hash may take at most 1 GiB and 100 passes")
            }
            _ => Ok(self),
        }
    }

    /// Whether this is the hash of `password`. It is slow on purpose.
    pub(super) fn verify(&self, password: &[u8]) -> bool {
        let mut digest = vec![0; self.digest.len()];
        match &self.scheme {
            Scheme::Sha512 => {
                digest =
                    Sha512::new_with_prefix(password).chain_update(&self.salt).finalize().to_vec();
            }
            Scheme::Pbkdf2 { rounds } => {
                pbkdf2::pbkdf2_hmac::<Sha512>(password, &self.salt, *rounds, &mut digest);
            }
            Scheme::Pbkdf2Sha256 { rounds } => {
                pbkdf2::pbkdf2_hmac::<Sha256>(password, &self.salt, *rounds, &mut digest);
            }
            Scheme::Argon2id(version, params) => {
                let argon2 = Argon2::new(Algorithm::Argon2id, *version, params.clone());
                if argon2.hash_password_into(password, &self.salt, &mut digest).is_err() {
                    return false;
                }
            }
        }
        digest.ct_eq(&self.digest).into()
    }

    /// Bytes that change with the password.
    pub(super) fn digest(&self) -> &[u8] {
        &self.digest
    }
}

/// A new Argon2id hash, as a password file holds it.
pub(super) fn make(password: &[u8]) -> Result<String, String> {
    let (mut salt, mut digest) = ([0; 16], [0; Params::DEFAULT_OUTPUT_LEN]);
    getrandom::fill(&mut salt).map_err(|error| format!("cannot make a salt: {error}"))?;
    let hashed = Argon2::default().hash_password_into(password, &salt, &mut digest);
    hashed.map_err(|error| format!("cannot hash the password: {error}"))?;
    let (m, t, p) = (Params::DEFAULT_M_COST, Params::DEFAULT_T_COST, Params::DEFAULT_P_COST);
    let (salt, digest) = (STANDARD_NO_PAD.encode(salt), STANDARD_NO_PAD.encode(digest));
    Ok(format!("$argon2id$v=19$m={m},t={t},p={p}${salt}${digest}"))
}
