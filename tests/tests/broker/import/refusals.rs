//! An import that cannot be made leaves the store empty. One that is made leaves it usable.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::{Duration, Instant};

use brokersmith_tests::Version::V5;
use brokersmith_tests::{Broker, PATIENCE, Packet, Process, products};

use super::writer::{Machine, QUEUED, Writer, sample};
use super::{Site, assert_has, error_of, lasting, resume, stop};
use crate::support::{absent_subscriber, event, heard, publish};

/// A session, and a queue of 20 MB.
fn large() -> Vec<u8> {
    let mut file = Writer::latest();
    let messages =
        Vec::from_iter((0..2000).map(|it| file.message("t", &format!("{it:10000}"), false)));
    file.client("c", "");
    messages.into_iter().zip(1..).for_each(|(it, id)| file.exchange("c", it, id, 1, QUEUED));
    file.bytes
}

#[test]
fn a_file_of_another_kind_is_refused_with_the_cause() {
    let zeroed = [sample(6, Machine::X86_64), vec![0; 4096]].concat();
    for (bytes, cause) in [
        (&b"persistence true\n"[..], "not a database of Mosquitto"),
        (b"SQLite format 3\0", "an SQLite database"),
        (&Writer::new(7, Machine::X86_64).bytes, "format version 7"),
        (&Writer::new(2, Machine::X86_64).bytes, "format version 2"),
        (&zeroed, "is of no known kind"),
    ] {
        let site = Site::with(bytes);
        assert_has(&site.refusal(), &[cause]);
        assert!(!site.path("data").exists());
    }
    assert_has(&Site::new().refusal(), &["mosquitto.db", "No such file"]);
}

#[test]
fn a_file_that_is_cut_short_anywhere_is_refused() {
    for version in [3, 6] {
        // Nothing shows a cut before the first retained message, so that comes first.
        let mut file = Writer::new(version, Machine::Arm32);
        let empty = file.bytes.len();
        let message = file.message("state", "on", true);
        file.client("c", "u");
        file.subscription("c", "t", 1);
        file.retained(message);
        for length in (0..file.bytes.len()).filter(|length| *length != empty) {
            assert_has(&Site::with(&file.bytes[..length]).refusal(), &["cut short"]);
        }
    }
}

#[test]
fn a_damaged_file_is_refused_or_gives_a_store_that_opens() {
    let mut refused = 0;
    for seed in 0..200 {
        println!("seed {seed}");
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut bytes = sample(rng.u32(3..=6), Machine::Arm32);
        for _ in 0..rng.u8(1..4) {
            let at = rng.usize(23..bytes.len());
            match rng.u8(..8) {
                0 => _ = bytes.remove(at),
                1 => bytes.insert(at, rng.u8(..)),
                2 => bytes[at..].iter_mut().take(8).for_each(|byte| *byte = 0xFF),
                3 => bytes[at] = 0,
                _ => bytes[at] ^= 1 << rng.u8(..8),
            }
        }
        let site = Site::with(&bytes);
        let outcome = Process::run(&mut site.import_command(&[]));
        if outcome.status == Some(0) {
            let broker = site.start(&[]);
            // The queue is read from the store before an event that follows it can come.
            let mut client = broker.connect_with(&lasting("reader"));
            client.subscribe("end", 1);
            publish(&broker, [event("end", "")]);
            while !matches!(client.receive(), Packet::Publish(it) if it.topic == "end") {}
        } else {
            assert_has(&error_of(outcome), &["damaged"]);
            assert!(!site.path("data").exists());
            refused += 1;
        }
    }
    assert!((100..200).contains(&refused), "{refused} were refused");
}

#[test]
fn only_an_empty_store_that_is_not_in_use_is_filled() {
    let site = Site::with(&sample(6, Machine::X86_64));
    let broker = site.start(&[]);
    assert_has(&site.refusal(), &["another broker has it open"]);
    // That stores the broker's clock, and leaves nothing else.
    publish(&broker, [event("t", "x").retained(), event("t", "").retained()]);
    stop(broker);
    site.import(&[]);
    let stored =
        || ["index.redb", "00000000.log"].map(|it| fs::read(site.path("data").join(it)).unwrap());
    let imported = stored();
    assert_has(&site.refusal(), &["it is not empty: it has retained messages"]);
    assert!(imported == stored());

    let site = Site::with(&sample(6, Machine::X86_64));
    absent_subscriber(&site.start(&[]), "c", "t");
    assert_has(&site.refusal(), &["it is not empty"]);
}

#[test]
fn a_full_disk_leaves_the_store_empty() {
    let site = Site::with(&large());
    let script = r#"trap '' XFSZ; ulimit -f 8192; exec "$@""#;
    let mut shell = Command::new("sh");
    shell.args(["-c", script, "sh"]).arg(products::binary("gateway")).args(site.import_flags());
    // A broker would answer before the sync, and try the session's record again after it.
    assert_has(&error_of(Process::run(shell.arg("--disk.sync=5s"))), &["the disk is full"]);
    assert_has(&site.import(&["--limits.memory=32MiB"]), &["1 sessions", "2000 queued messages"]);
}

#[test]
fn a_crash_leaves_all_or_nothing() {
    let file = large();
    for size in [0, 2 << 20, 16 << 20] {
        let site = Site::with(&file);
        let (mut import, start) = (Process::spawn(&mut site.import_command(&[])), Instant::now());
        while site.store_size() <= size {
            assert!(start.elapsed() < PATIENCE, "{:?}", import.wait_at_most(Duration::ZERO));
            import.wait_at_most(Duration::from_millis(1));
        }
        drop(import);
        let again = Process::run(&mut site.import_command(&[]));
        assert!(again.status == Some(0) || again.stderr.contains("not empty"), "{again:?}");

        let broker = site.start(&[]);
        let mut client = resume(&broker, &lasting("c"));
        (0..2000).for_each(|it| assert_eq!(client.take().text().trim(), it.to_string()));
        client.expect_silence();
    }
}

#[test]
fn root_imports_for_the_owner_of_the_folder() {
    const SERVICE: u32 = 65534;

    if !rustix::process::geteuid().is_root() {
        return println!("skipped: only root can give files away");
    }
    let site = Site::with(&sample(6, Machine::X86_64));
    chown(site.0.path(), Some(SERVICE), Some(SERVICE)).unwrap();
    assert_has(&site.import(&[]), &["belongs to the user 65534"]);
    let folder = site.path("data").metadata().unwrap();
    assert_eq!((folder.uid(), folder.permissions().mode() & 0o777), (SERVICE, 0o700));

    // That user may not reach the binary where it was built.
    let copy = Process::run(Command::new("cp").arg(products::binary("gateway")).arg(site.0.path()));
    assert_eq!(copy.status, Some(0));
    let mut command = Command::new(site.path("gateway"));
    command.uid(SERVICE).gid(SERVICE).args([Broker::ANY_PORT, &site.store_flag()]);
    let broker = Broker::spawn(
        command.args(["--http.listen=127.0.0.1:0", "--websocket.listen=127.0.0.1:0"]),
    );
    assert_eq!(heard(&mut broker.subscriber(V5, "c", "state", 0)), ["state on"]);
    stop(broker);

    fs::remove_file(site.path("data/format")).unwrap();
    symlink(site.write("roots-own", "kept"), site.path("data/format.new")).unwrap();
    assert_has(&site.refusal(), &["`format.new` there is a symbolic link"]);
    assert_eq!(fs::read_to_string(site.path("roots-own")).unwrap(), "kept");
}
