//! From format 1 to format 2. The broker's own tests show that each kind of record means the same after it.

use std::fs;
use std::path::Path;
use std::process::Command;

use brokersmith_runtime::wiring::*;
use brokersmith_tests::products;

use crate::fake_disk::FakeDisk;
use crate::rig::*;

fn format_1() -> FakeDisk {
    let test = std::thread::current().name().expect("tests have names").replace("::", "-");
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(test);
    fs::create_dir_all(&folder).unwrap();
    let archive = products::workspace().join("tests/fixtures/store-v1.tar.gz");
    assert!(
        Command::new("tar")
            .current_dir(&folder)
            .arg("-xzf")
            .arg(archive)
            .status()
            .unwrap()
            .success()
    );
    FakeDisk::with_files(
        ["format", "store.redb"].map(|it| (it.into(), fs::read(folder.join(it)).unwrap())),
    )
}

#[derive(Debug, PartialEq)]
struct Contents {
    records: Vec<Record>,
    queues: Vec<(Extent, Vec<(u64, QueuedMessage)>)>,
    retained: Vec<(u64, SharedEvent)>,
}

fn contents(disk: &FakeDisk) -> Contents {
    let mut rig = Rig::on(disk);
    let tables = ["queues", "sessions", "subscriptions", "released", "received"].map(TableName);
    let records = Vec::from_iter(tables.into_iter().flat_map(|table| rig.store.recover(table)));
    let queues = records.iter().filter(|record| record.table == tables[0]).map(|record| {
        let queue = QueueId(u64::from_be_bytes(*record.value.first_chunk().unwrap()));
        (rig.store.recover_queue(queue), rig.queue(queue, 0))
    });
    Contents { queues: queues.collect(), retained: rig.retained("#", ""), records }
}

#[test]
fn power_loss_at_any_step_of_it_loses_nothing() {
    let whole = contents(&format_1());
    let messages: usize = whole.queues.iter().map(|(_, messages)| messages.len()).sum();
    assert_eq!((messages, whole.retained.len()), (4, 1));
    for seed in 0..3 {
        let disk = format_1();
        let crashes = disk.crashes_during(seed, || drop(Rig::on(&disk)));
        assert!(crashes.len() > 20);
        for (step, crashed) in crashes.iter().enumerate() {
            assert_eq!(contents(crashed), whole, "seed {seed}, step {step}");
            assert!(!crashed.files().contains_key("store.redb"), "seed {seed}, step {step}");
        }
    }
}

#[test]
fn without_room_it_is_refused_and_the_store_is_unchanged() {
    let disk = format_1();
    let (files, size) = (disk.files(), disk.size());
    for room in [0, 100, 8 << 10] {
        disk.set_capacity(Some(size + room));
        let error = Rig::try_on(&disk, &disk_settings("fake")).err().expect("it is refused");
        assert!(error.to_string().contains("no room to migrate it to format 2"), "{error}");
        assert!(disk.files() == files, "it was changed with {room} bytes of room");
    }
    disk.set_capacity(None);
    assert_eq!(contents(&disk), contents(&format_1()));
}
