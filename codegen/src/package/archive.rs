//! Files and folders, and the tar that holds them.

use std::collections::BTreeMap;
use std::io::{self, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use tar::{Builder, EntryType, Header};

/// When every file was made. Tools warn of the time 0.
pub(super) const TIME: u64 = 946_684_800;
/// The same, as RFC 3339 writes it.
pub(super) const DATE: &str = "2000-01-01T00:00:00Z";

const ROOT: u64 = 0;

/// Entries by their path, so that a folder comes before what it holds. A folder's ends in `/`.
#[derive(Default)]
pub(super) struct Archive<'a>(BTreeMap<String, Entry<'a>>);

struct Entry<'a> {
    mode: u32,
    /// Both the user and the group.
    owner: u64,
    contents: &'a [u8],
}

impl<'a> Archive<'a> {
    pub fn file(&mut self, path: &str, contents: &'a (impl AsRef<[u8]> + ?Sized)) {
        self.add(path, Entry { mode: 0o644, owner: ROOT, contents: contents.as_ref() });
    }

    pub fn program(&mut self, path: &str, contents: &'a (impl AsRef<[u8]> + ?Sized)) {
        self.add(path, Entry { mode: 0o755, owner: ROOT, contents: contents.as_ref() });
    }

    pub fn folder(&mut self, path: &str) {
        self.folder_of(ROOT, path);
    }

    pub fn folder_of(&mut self, owner: u64, path: &str) {
        self.add(&format!("{path}/"), Entry { mode: 0o755, owner, contents: &[] });
    }

    /// Also adds the folders above it.
    fn add(&mut self, path: &str, entry: Entry<'a>) {
        let path = path.trim_start_matches('/');
        for (end, _) in path.match_indices('/') {
            let folder = Entry { mode: 0o755, owner: ROOT, contents: &[] };
            self.0.entry(path[..=end].to_owned()).or_insert(folder);
        }
        self.0.insert(path.to_owned(), entry);
    }

    /// The KiB that it takes once unpacked, as dpkg counts them.
    pub fn installed_size(&self) -> usize {
        self.0.values().map(|entry| entry.contents.len().div_ceil(1024).max(1)).sum()
    }

    pub fn tar(&self) -> io::Result<Vec<u8>> {
        let mut tar = Builder::new(Vec::new());
        for (path, Entry { mode, owner, contents }) in &self.0 {
            let mut header = Header::new_gnu();
            let is_folder = path.ends_with('/');
            header.set_entry_type(if is_folder {
                EntryType::Directory
            } else {
                EntryType::Regular
            });
            header.set_mode(*mode);
            header.set_uid(*owner);
            header.set_gid(*owner);
            header.set_mtime(TIME);
            header.set_size(contents.len() as u64);
            tar.append_data(&mut header, path, *contents)?;
        }
        tar.into_inner()
    }
}

pub(super) fn gzip(bytes: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes)?;
    encoder.finish()
}
