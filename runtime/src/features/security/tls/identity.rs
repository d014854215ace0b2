//! The user that a client's certificate or pre-shared key names.

use std::fmt::Write;

use x509_cert::Certificate;
use x509_cert::attr::AttributeTypeAndValue;
use x509_cert::der::asn1::BmpString;
use x509_cert::der::oid::ObjectIdentifier;
use x509_cert::der::oid::db::{rfc3280, rfc4519};
use x509_cert::der::{self, Decode, Encode, Tag, Tagged};
use x509_cert::ext::pkix::SubjectAltName;
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::name::Name;

use super::backend::Proof;

/// How a listener names its clients.
#[derive(Clone, Copy)]
pub(super) struct Naming {
    /// Whether a certificate without a name is refused.
    pub is_required: bool,
    /// Whether the name is the whole subject. If not, it is the common name, or else the first DNS
    /// name.
    pub is_subject: bool,
}

impl Naming {
    /// The error says why the client must be refused.
    pub fn user(self, proof: Proof) -> Result<Option<Box<str>>, &'static str> {
        let name = match proof {
            Proof::Certificate(der) => self.name_in(&der).ok(),
            #[cfg(feature = "openssl")]
            Proof::Key(identity) => String::from_utf8(identity).ok().map(Some),
        };
        let why = match name {
            None => "the name in its certificate cannot be read; issue it another",
            Some(None) => {
                "its certificate has neither a common name nor a DNS name; issue it another"
            }
            Some(Some(name)) if name.is_empty() || name.contains(char::is_control) => {
                "the name in its certificate is empty, or has a control character; issue it another"
            }
            Some(Some(name)) => return Ok(Some(name.into())),
        };
        if self.is_required { Err(why) } else { Ok(None) }
    }

    fn name_in(self, certificate: &[u8]) -> der::Result<Option<String>> {
        let certificate = Certificate::from_der(certificate)?;
        let content = certificate.tbs_certificate();
        if self.is_subject {
            return subject(content.subject()).map(Some);
        } else if let Some(common_name) = content.subject().common_name()? {
            return Ok(Some(common_name.value().into_owned()));
        }
        let others = content.get_extension::<SubjectAltName>()?;
        Ok(others.into_iter().flat_map(|(_, names)| names.0).find_map(|name| match name {
            GeneralName::DnsName(name) => Some(name.to_string()),
            _ => None,
        }))
    }
}

/// OpenSSL's names for the attributes of a subject.
const ATTRIBUTES: [(ObjectIdentifier, &str); 19] = [
    (rfc4519::CN, "CN"),
    (rfc4519::C, "C"),
    (rfc4519::ST, "ST"),
    (rfc4519::L, "L"),
    (rfc4519::O, "O"),
    (rfc4519::OU, "OU"),
    (rfc4519::DC, "DC"),
    (rfc4519::UID, "UID"),
    (rfc4519::SN, "SN"),
    (rfc4519::GIVEN_NAME, "GN"),
    (rfc4519::INITIALS, "initials"),
    (rfc4519::TITLE, "title"),
    (rfc4519::STREET, "street"),
    (rfc4519::POSTAL_CODE, "postalCode"),
    (rfc4519::SERIAL_NUMBER, "serialNumber"),
    (rfc4519::DN_QUALIFIER, "dnQualifier"),
    (rfc4519::DESCRIPTION, "description"),
    (rfc4519::BUSINESS_CATEGORY, "businessCategory"),
    (rfc3280::EMAIL_ADDRESS, "emailAddress"),
];

/// As `openssl x509 -nameopt RFC2253` prints it, which is what Mosquitto's ACL files hold.
/// `x509-cert` spells attributes, and what is not ASCII, in other ways.
fn subject(name: &Name) -> der::Result<String> {
    let mut parts = Vec::new();
    for part in name.iter_rdn() {
        let mut attributes = part.iter().map(attribute).collect::<der::Result<Vec<_>>>()?;
        attributes.reverse();
        parts.push(attributes.join("+"));
    }
    parts.reverse();
    Ok(parts.join(","))
}

fn attribute(AttributeTypeAndValue { oid, value }: &AttributeTypeAndValue) -> der::Result<String> {
    let Some((_, key)) = ATTRIBUTES.iter().find(|(known, _)| known == oid) else {
        let digits = Vec::from_iter(value.to_der()?.iter().map(|byte| format!("{byte:02X}")));
        return Ok(format!("{oid}=#{}", digits.concat()));
    };
    let text = match value.tag() {
        Tag::Utf8String => str::from_utf8(value.value())?.to_owned(),
        Tag::BmpString => value.decode_as::<BmpString>()?.to_string(),
        _ => value.value().iter().copied().map(char::from).collect(),
    };
    let mut written = format!("{key}=");
    for (at, byte) in text.bytes().enumerate() {
        let is_special = b",+\"\\<>;".contains(&byte)
            || (at == 0 && b" #".contains(&byte))
            || (at + 1 == text.len() && byte == b' ');
        _ = match byte {
            _ if is_special => write!(written, "\\{}", char::from(byte)),
            b' '..=b'~' => written.write_char(char::from(byte)),
            _ => write!(written, "\\{byte:02X}"),
        };
    }
    Ok(written)
}
