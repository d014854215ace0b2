//! PEM files, section by section, so that a mistake can be given its line. No message quotes a
//! file, since any of them may hold a key.

use std::fmt::Display;
use std::path::Path;
use std::{fs, io};

use rustls_pki_types::pem::PemObject;
use rustls_pki_types::{CertificateDer, CertificateRevocationListDer, PrivateKeyDer};
use x509_cert::der::Decode;
use x509_cert::ext::pkix::SubjectAltName;
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::{Certificate, TbsCertificate};

use crate::host::files::{self, BadLine, Text};
use crate::types::refusal::StartError;

/// A file that a setting names.
pub struct PemFile {
    setting: String,
    /// Where it is.
    pub path: String,
    sections: Vec<Section>,
}

/// A certificate in a [`PemFile`].
pub struct Cert {
    /// The line at which it begins.
    pub line: usize,
    /// As it is sent.
    pub der: CertificateDer<'static>,
    parsed: Certificate,
}

impl Cert {
    /// What it says.
    pub fn content(&self) -> &TbsCertificate {
        self.parsed.tbs_certificate()
    }

    /// The DNS names and IP addresses in its subjectAltName.
    pub fn alt_names(&self) -> impl Iterator<Item = GeneralName> {
        let extension = self.content().get_extension::<SubjectAltName>().ok().flatten();
        let all = extension.into_iter().flat_map(|(_, names)| names.0);
        all.filter(|name| matches!(name, GeneralName::DnsName(_) | GeneralName::IpAddress(_)))
    }
}

/// From a `BEGIN` to its `END`.
#[derive(Debug, PartialEq, Eq)]
pub struct Section {
    /// That of its `BEGIN`.
    pub line: usize,
    /// What it holds, such as `CERTIFICATE`.
    pub label: String,
    /// Its lines, trimmed, with both boundaries.
    pub text: String,
}

impl PemFile {
    /// Reads the file at `path`, which `setting` names.
    pub fn read(setting: &str, path: &str) -> Result<Self, StartError> {
        let bytes = files::read(setting, path)?;
        // What stands between sections is commentary, and may hold any bytes.
        let sections = split(&Text::decode(&bytes).lossy).map_err(|bad| bad.in_file(path))?;
        Ok(Self { setting: setting.to_owned(), path: path.to_owned(), sections })
    }

    /// Reads a file of authorities, or a folder of them. Of a folder that `openssl rehash` has
    /// prepared it reads the links, as OpenSSL does, and of any other the `*.pem` and `*.crt`.
    pub fn read_authorities(setting: &str, path: &str) -> Result<Vec<Self>, StartError> {
        if !Path::new(path).is_dir() {
            return Ok(vec![Self::read(setting, path)?]);
        }
        let names = fs::read_dir(path).and_then(|entries| {
            let name = |entry: fs::DirEntry| entry.file_name().to_string_lossy().into_owned();
            entries.map(|entry| entry.map(name)).collect::<io::Result<Vec<_>>>()
        });
        let mut names = names
            .map_err(|error| StartError(format!("cannot read {path}, the `{setting}`: {error}")))?;
        if names.iter().any(|name| is_hash(name)) {
            names.retain(|name| is_hash(name));
        } else {
            names.retain(|name| name.ends_with(".pem") || name.ends_with(".crt"));
        }
        names.sort();
        let read = |name| Self::read(setting, &Path::new(path).join(name).to_string_lossy());
        let all: Vec<_> = names.iter().map(read).collect::<Result<_, _>>()?;
        if all.iter().any(|file| file.has("CERTIFICATE")) {
            return Ok(all);
        }
        Err(StartError(format!(
            "the folder {path}, the `{setting}`, has no certificate in a `*.pem` or `*.crt` file"
        )))
    }

    /// Its certificates, at least one.
    pub fn certificates(&self) -> Result<Vec<Cert>, StartError> {
        let parse = |(line, der): (usize, CertificateDer<'static>)| {
            let parsed = Certificate::from_der(&der).map_err(|_| self.not_a_certificate(line))?;
            Ok(Cert { line, der, parsed })
        };
        self.encoded_certificates()?.into_iter().map(parse).collect()
    }

    /// The same, each with its line, and not parsed.
    pub fn encoded_certificates(
        &self,
    ) -> Result<Vec<(usize, CertificateDer<'static>)>, StartError> {
        self.all("certificate", "CERTIFICATE")
    }

    /// Its revocation lists, at least one, each with its line.
    pub fn revocation_lists(
        &self,
    ) -> Result<Vec<(usize, CertificateRevocationListDer<'static>)>, StartError> {
        self.all("revocation list", "X509 CRL")
    }

    /// Its one private key, with its line.
    pub fn key(&self) -> Result<(usize, PrivateKeyDer<'static>), StartError> {
        let mut keys = self.sections.iter().filter(|it| it.label.ends_with("PRIVATE KEY"));
        let key = keys.next().ok_or_else(|| self.lacks("private key", "PRIVATE KEY"))?;
        if let Some(second) = keys.next() {
            return Err(self.mistake(second.line, "this is a second private key; keep only one"));
        }
        if key.label.starts_with("ENCRYPTED") || key.text.contains("Proc-Type: 4,ENCRYPTED") {
            let why = "the key is encrypted; `openssl pkey -in FILE -out NEW` writes it without \
                       its pass phrase";
            return Err(self.mistake(key.line, why));
        }
        match key.label.as_str() {
            "PRIVATE KEY" | "RSA PRIVATE KEY" | "EC PRIVATE KEY" => self.decode(key),
            _ => Err(self.mistake(key.line, "the key is not in PKCS#8, PKCS#1 or SEC1 form")),
        }
    }

    /// Whether some section has this label.
    pub fn has(&self, label: &str) -> bool {
        self.sections.iter().any(|section| section.label == label)
    }

    /// The error for what is wrong at `line`.
    pub fn mistake(&self, line: usize, why: impl Display) -> StartError {
        BadLine::new(line, why).in_file(&self.path)
    }

    /// The error for a section whose label promises a certificate in vain.
    pub fn not_a_certificate(&self, line: usize) -> StartError {
        self.mistake(line, "the section that begins here is not an X.509 certificate")
    }

    fn all<T: PemObject>(&self, what: &str, label: &str) -> Result<Vec<(usize, T)>, StartError> {
        let sections = self.sections.iter().filter(|section| section.label == label);
        let all: Vec<_> = sections.map(|it| self.decode(it)).collect::<Result<_, _>>()?;
        if all.is_empty() { Err(self.lacks(what, label)) } else { Ok(all) }
    }

    fn decode<T: PemObject>(&self, section: &Section) -> Result<(usize, T), StartError> {
        match T::from_pem_slice(section.text.as_bytes()) {
            Ok(object) => Ok((section.line, object)),
            Err(_) => Err(self.mistake(section.line, "the section that begins here is not Base64")),
        }
    }

    fn lacks(&self, what: &str, label: &str) -> StartError {
        let Self { setting, path, .. } = self;
        StartError(format!(
            "{path}, the `{setting}`, holds no {what} in PEM form (`-----BEGIN {label}-----`)"
        ))
    }
}

/// Whether `openssl rehash` gives such names: `5ed36f99.0`, or `5ed36f99.r0` for a revocation list.
fn is_hash(name: &str) -> bool {
    name.split_once('.').is_some_and(|(hash, number)| {
        let number = number.strip_prefix('r').unwrap_or(number);
        hash.len() == 8 && u32::from_str_radix(hash, 16).is_ok() && number.parse::<u32>().is_ok()
    })
}

/// The sections of a PEM file.
pub fn split(text: &str) -> Result<Vec<Section>, BadLine> {
    let unended = |it: Section| BadLine::new(it.line, "the section that begins here has no END");
    let (mut sections, mut open) = (Vec::new(), None::<Section>);
    for (line, number) in text.lines().zip(1..) {
        let line = files::trim(line);
        let boundary = |word| line.strip_prefix(word)?.strip_suffix("-----");
        let ended = boundary("-----END ");
        if let Some(label) = boundary("-----BEGIN ") {
            let section = Section { line: number, label: label.to_owned(), text: String::new() };
            if let Some(earlier) = open.replace(section) {
                return Err(unended(earlier));
            }
        } else if (line.contains("--BEGIN") || line.contains("--END"))
            && (ended.is_none() || ended != open.as_ref().map(|section| section.label.as_str()))
        {
            let why = "expected `-----BEGIN LABEL-----` or its `-----END LABEL-----`, alone";
            return Err(BadLine::new(number, why));
        }
        if let Some(section) = &mut open {
            section.text.extend([line, "\n"]);
        }
        sections.extend(open.take_if(|_| ended.is_some()));
    }
    open.map_or(Ok(sections), |section| Err(unended(section)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sections_are_found_among_commentary_marks_and_carriage_returns() {
        let text = "\u{FEFF}-----BEGIN A-----\r\nQQ==\r\n-----END A-----\r\nsubject=b\n\
                    \u{FEFF}  -----BEGIN B-----\n-----END B-----";
        let sections = split(text).unwrap();
        let found: Vec<_> = sections.iter().map(|it| (it.line, it.label.as_str())).collect();
        assert_eq!(found, [(1, "A"), (5, "B")]);
        assert_eq!(sections[0].text, "-----BEGIN A-----\nQQ==\n-----END A-----\n");
    }

    #[test]
    fn a_broken_boundary_is_given_its_line() {
        for (text, line) in [
            ("\n-----BEGIN A-----\nQQ==", 2),
            ("-----BEGIN A-----\n-----BEGIN A-----\n-----END A-----", 1),
            ("-----BEGIN A-----\nQQ==\n-----END B-----", 3),
            ("-----BEGIN A-----\n-----END A----------BEGIN A-----\n-----END A-----", 2),
            ("----BEGIN A-----\n-----END A-----", 1),
            ("QQ==\n-----END A-----", 2),
        ] {
            assert_eq!(split(text).err().map(|bad| bad.number), Some(line), "{text}");
        }
    }
}
