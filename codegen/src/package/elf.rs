//! What a Linux binary or a shared library says that it needs.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use object::elf::{DT_NEEDED, EF_ARM_ABI_FLOAT_HARD};
use object::read::elf::{ElfFile, FileHeader, ProgramHeader};
use object::{Architecture, File, Object};

use crate::platform::{self, Platform};

/// The names that a library gives to the states of its interface, such as `GLIBC_2.34`.
pub(super) type Versions = BTreeSet<String>;

pub(super) struct Elf {
    pub bytes: Vec<u8>,
    pub platform: &'static Platform,
    pub linkage: Linkage,
}

/// It is empty for a static binary.
#[derive(Default)]
pub(super) struct Linkage {
    /// The path of the dynamic loader.
    pub loader: Option<String>,
    /// Shared libraries by their file's name.
    pub needs: BTreeMap<String, Versions>,
    pub defines: Versions,
}

impl Elf {
    pub fn parse(bytes: Vec<u8>) -> Result<Self> {
        let read = match File::parse(&*bytes) {
            Ok(File::Elf32(file)) => platform_of(&file).map(|it| (it, Linkage::of(&file))),
            Ok(File::Elf64(file)) => platform_of(&file).map(|it| (it, Linkage::of(&file))),
            _ => None,
        };
        let (platform, linkage) = read.with_context(|| {
            let known = Vec::from_iter(platform::ALL.iter().map(|it| it.debian)).join(", ");
            format!("this format is for Linux on {known}; `--format tar` takes any binary")
        })?;
        Ok(Self { platform, linkage: linkage.context("cannot read the binary")?, bytes })
    }
}

fn platform_of<H: FileHeader>(file: &ElfFile<'_, H>) -> Option<&'static Platform> {
    let is_soft_float = file.architecture() == Architecture::Arm
        && file.elf_header().e_flags(file.endian()).0 & EF_ARM_ABI_FLOAT_HARD == 0;
    let platform = platform::ALL.iter().find(|it| it.elf == file.architecture());
    platform.filter(|_| file.is_little_endian() && !is_soft_float)
}

impl Linkage {
    fn of<H: FileHeader>(file: &ElfFile<'_, H>) -> object::Result<Self> {
        let (endian, data, sections) = (file.endian(), file.data(), file.elf_section_table());
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let mut linkage = Self::default();
        for segment in file.elf_program_headers() {
            linkage.loader = segment.interpreter(endian, data)?.map(text).or(linkage.loader);
        }
        let dynamic = file.elf_dynamic_table()?;
        for entry in dynamic.iter().filter(|entry| entry.tag == DT_NEEDED) {
            linkage.needs.insert(text(dynamic.string(entry)?), Versions::new());
        }
        if let Some((mut libraries, link)) = sections.gnu_verneed(endian, data)? {
            let strings = sections.strings(endian, data, link)?;
            while let Some((library, mut versions)) = libraries.next()? {
                let needed = linkage.needs.entry(text(library.file(endian, strings)?)).or_default();
                while let Some(version) = versions.next()? {
                    needed.insert(text(version.name(endian, strings)?));
                }
            }
        }
        if let Some((mut definitions, link)) = sections.gnu_verdef(endian, data)? {
            let strings = sections.strings(endian, data, link)?;
            while let Some((_, mut names)) = definitions.next()? {
                if let Some(name) = names.next()? {
                    linkage.defines.insert(text(name.name(endian, strings)?));
                }
            }
        }
        Ok(linkage)
    }
}
