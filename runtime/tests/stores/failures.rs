//! Power loss and a full disk.

use std::time::{Duration, Instant};

use brokersmith_runtime::wiring::disk;
use brokersmith_runtime::wiring::*;
use brokersmith_tests::PATIENCE;

use crate::fake_disk::FakeDisk;
use crate::rig::*;

#[test]
fn power_loss_takes_no_batch_that_was_reported_and_no_part_of_one() {
    let (mut disk, mut rng) = (FakeDisk::default(), fastrand::Rng::with_seed(9));
    let mut safe = 0;
    for _ in 0..25 {
        let mut rig = Rig::on(&disk);
        let found = rig.numbers();
        assert!(
            found.len() as u64 >= safe && found.len().is_multiple_of(10),
            "{} of {safe}",
            found.len()
        );
        assert!(found.iter().copied().eq(0..found.len() as u64));
        assert_eq!(rig.store.recover_queue(QUEUE).count, found.len() as u64);

        safe = found.len() as u64 + 10;
        rig.write(appends(safe - 10..safe, 300)).unwrap();
        // These race with the power loss.
        for first in (safe..safe + 30).step_by(10) {
            appends(first..first + 10, 300).for_each(|change| _ = rig.store.write(change));
            rig.store.end_turn(rig.now);
            (0..rng.usize(..200)).for_each(|_| std::thread::yield_now());
        }
        let odds = rng.u8(..3);
        disk = disk.after_power_loss(|| rng.u8(..2) < odds);
    }
}

#[test]
fn one_sync_serves_a_batch() {
    let disk = FakeDisk::default();
    let mut rig = Rig::on(&disk);
    let before = disk.syncs();
    rig.write(appends(0..1000, 10)).unwrap();
    assert!((1..=3).contains(&(disk.syncs() - before)), "{} syncs", disk.syncs() - before);
}

#[test]
fn with_a_sync_interval_only_power_loss_takes_what_is_recent() {
    let disk = FakeDisk::default();
    let settings = disk::Settings { sync: Duration::from_secs(3600), ..disk_settings("fake") };
    let mut rig = Rig::try_on(&disk, &settings).unwrap();
    rig.write(appends(0..10, 10)).unwrap();
    assert_eq!(Rig::on(&disk.after_power_loss(|| false)).numbers().len(), 0);
    drop(rig);
    assert_eq!(Rig::on(&disk.after_power_loss(|| false)).numbers().len(), 10);
}

#[test]
fn a_full_disk_refuses_events_serves_reads_and_recovers() {
    let disk = FakeDisk::default();
    let mut rig = Rig::on(&disk);
    disk.set_capacity(Some(3 << 20));
    let fitted = (0..1000)
        .take_while(|number| rig.write(appends(*number..number + 1, 50_000)).is_ok())
        .count() as u64;
    assert!((1..1000).contains(&fitted));
    assert!(rig.store.check_health(rig.now).unwrap_err().message().contains("the disk is full"));

    // What a client has acknowledged, or a session's state, is not lost with the batch.
    let rest = [
        Change::Remove(QUEUE, 0),
        Change::Put(record(b"kept", "")),
        Change::Note(record(b"lost", "")),
    ];
    let failed = rig.write(appends(fitted..fitted + 1, 4 << 20).chain(rest));
    assert!(matches!(failed, Err(StoreError::Full(_))), "{failed:?}");
    assert_eq!(rig.queue(QUEUE, 1).len() as u64, fitted - 1);

    disk.set_capacity(None);
    assert_eq!(rig.store.check_health(rig.now + Duration::from_secs(1)), Ok(()));
    rig.write(appends(2000..2001, 4 << 20)).unwrap();
    drop(rig);
    let mut rig = Rig::on(&disk);
    assert_eq!(rig.numbers(), Vec::from_iter((1..fitted).chain([2000])));
    assert_eq!(rig.store.recover(TABLE), [record(b"kept", "")]);
}

#[test]
fn a_failure_takes_back_nothing_that_only_waited_for_its_sync() {
    let disk = FakeDisk::default();
    let settings = disk::Settings { sync: Duration::from_secs(3600), ..disk_settings("fake") };
    let mut rig = Rig::try_on(&disk, &settings).unwrap();
    rig.write(appends(0..3, 10)).unwrap();
    disk.set_capacity(Some(disk.size()));
    rig.write(appends(3..4, 8 << 20)).unwrap_err();
    disk.set_capacity(None);
    rig.write(appends(4..5, 10)).unwrap();
    assert_eq!(rig.numbers(), [0, 1, 2, 4]);
}

#[test]
fn an_event_that_was_written_before_a_failure_was_known_fails_with_it() {
    let disk = FakeDisk::default();
    let mut rig = Rig::on(&disk);
    disk.set_capacity(Some(6 << 20));
    appends(0..1, 8 << 20).for_each(|change| _ = rig.store.write(change));
    rig.store.end_turn(rig.now);
    rig.write(appends(1..2, 10)).unwrap_err();
    rig.write(appends(2..3, 10)).unwrap();
    assert_eq!(rig.numbers(), [2]);
}

#[test]
fn power_loss_while_a_store_is_made_leaves_one_that_opens() {
    let disk = FakeDisk::default();
    for crashed in disk.crashes_during(1, || drop(Rig::on(&disk))) {
        Rig::on(&crashed).write(appends(0..1, 1)).unwrap();
    }
}

#[test]
fn a_start_after_a_crash_does_not_read_the_backlog() {
    let disk = FakeDisk::default();
    let mut rig = Rig::with_short_segments(&disk);
    (0..640).for_each(|number| rig.write(appends(number..number + 1, 100_000)).unwrap());
    let crashed = disk.after_power_loss(|| true);
    assert_eq!(Rig::on(&crashed).store.recover_queue(QUEUE).count, 640);
    assert!(crashed.bytes_read() < 8 << 20, "{} bytes were read", crashed.bytes_read());
}

#[test]
fn a_disk_that_is_filled_and_drained_again_and_again_takes_as_much_each_time() {
    let disk = FakeDisk::default();
    disk.set_capacity(Some(8 << 20));
    let (mut rig, mut next) = (Rig::on(&disk), 0);
    for round in 0..4 {
        // A few stay in each segment, so their room comes back only if they are moved.
        let (first, began) = (next, Instant::now());
        while next - first < 200 {
            match rig.write(appends(next..next + 1, 20_000)) {
                Ok(()) => next += 1,
                Err(error) => assert!(began.elapsed() < PATIENCE, "{round}, {next}: {error}"),
            }
        }
        while rig.write(appends(next..next + 1, 20_000)).is_ok() {
            next += 1;
        }
        let removals = (first..next).filter(|it| it % 20 != 0).map(|it| Change::Remove(QUEUE, it));
        // If the batch fails, the store tries these again by itself.
        _ = rig.write(removals);
    }
    drop(rig);
    assert_eq!(Rig::on(&disk).numbers(), Vec::from_iter((0..next).step_by(20)));
}
