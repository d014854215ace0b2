//! Folders that must not be opened, and are left as they are.

use std::fs;
use std::path::{Path, PathBuf};

use brokersmith_runtime::wiring::StoreError;
use brokersmith_runtime::wiring::disk::DiskStore;

use crate::rig::*;

fn open(folder: &Path) -> Result<Rig, StoreError> {
    Rig::open(DiskStore::new(&disk_settings(folder.to_str().unwrap()), u64::MAX))
}

fn filled(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("stores").join(name);
    _ = fs::remove_dir_all(&folder);
    open(&folder).unwrap().write(appends(0..200, 1000)).unwrap();
    folder
}

#[track_caller]
fn assert_refused_untouched(folder: &Path, cause: &str) {
    let contents = || {
        let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        files
            .map(|file| (file.clone(), fs::read(file).unwrap()))
            .collect::<std::collections::BTreeMap<_, _>>()
    };
    let before = contents();
    let error = open(folder).err().expect("it is refused").to_string();
    assert!(error.contains(cause) && error.contains(folder.to_str().unwrap()), "{error}");
    assert!(contents() == before, "it was changed");
}

#[test]
fn a_store_that_another_broker_has_open() {
    let folder = filled("open");
    let first = open(&folder).unwrap();
    assert_refused_untouched(&folder, "another broker has it open");
    drop(first);
    assert_eq!(open(&folder).unwrap().numbers().len(), 200);
}

#[test]
fn a_newer_store() {
    let folder = filled("newer");
    fs::write(folder.join("format"), "brokersmith store 3\n").unwrap();
    assert_refused_untouched(&folder, "format version 3, from a newer");
}

#[test]
fn a_damaged_store() {
    let folder = filled("damaged");
    for (name, found) in [("00000000.log", &[77; 1000][..]), ("index.redb", b"rows")] {
        let (file, whole) = (folder.join(name), fs::read(folder.join(name)).unwrap());
        let mut flipped = whole.clone();
        let places = (0..whole.len()).filter(|at| whole[*at..].starts_with(found));
        places.for_each(|at| flipped[at + 2] ^= 1);
        let garbled = [&[0x55; 4096], &whole[4096..]].concat();
        for damaged in [&flipped[..], &garbled, &whole[..whole.len() / 8], &whole[..100], &[]] {
            fs::write(&file, damaged).unwrap();
            assert_refused_untouched(&folder, "damaged");
        }
        fs::remove_file(&file).unwrap();
        assert_refused_untouched(&folder, "is missing");
        fs::write(&file, whole).unwrap();
    }
    fs::write(folder.join("format"), [0xff]).unwrap();
    assert_refused_untouched(&folder, "names no version");
    fs::remove_file(folder.join("format")).unwrap();
    assert_refused_untouched(&folder, "`format` is missing");
}

#[test]
fn a_store_whose_making_was_cut_short_is_made_again() {
    let folder = filled("unfinished");
    fs::rename(folder.join("format"), folder.join("format.new")).unwrap();
    fs::write(folder.join("index.redb"), "half").unwrap();
    assert_eq!(open(&folder).unwrap().numbers().len(), 0);
}
