//! PEM files, section by section, so that a mistake can be given its line. No message quotes a
//! file, since any of them may hold a key.

use std::fmt::Display;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use crate::host::files::{self, BadLine, Text};
use crate::types::refusal::StartError;

/// The file that a setting names.
pub(super) struct PemFile<'a> {
    setting: &'static str,
    pub path: &'a str,
    sections: Vec<Section>,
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

impl<'a> PemFile<'a> {
    pub fn read(setting: &'static str, path: &'a str) -> Result<Self, StartError> {
        let bytes = files::read(setting, path)?;
        // What stands between sections is commentary, and may hold any bytes.
        let sections = split(&Text::decode(&bytes).lossy);
        Ok(Self { setting, path, sections: sections.map_err(|bad| bad.in_file(path))? })
    }

    /// Its certificates, at least one, each with its line.
    pub fn certificates(&self) -> Result<Vec<(usize, CertificateDer<'static>)>, StartError> {
        let sections = self.sections.iter().filter(|section| section.label == "CERTIFICATE");
        let all: Vec<_> = sections.map(|it| self.decode(it)).collect::<Result<_, _>>()?;
        if all.is_empty() { Err(self.lacks("certificate", "CERTIFICATE")) } else { Ok(all) }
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

    /// The line of the first section that has this label.
    pub fn find(&self, label: &str) -> Option<usize> {
        self.sections.iter().find(|section| section.label == label).map(|section| section.line)
    }

    pub fn mistake(&self, line: usize, why: impl Display) -> StartError {
        BadLine::new(line, why).in_file(self.path)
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
