//! SIGHUP.

use std::fs;

use brokersmith_tests::certificates::Authority;
use brokersmith_tests::tunnel;
use rustls::HandshakeKind;
use rustls::version::{TLS12, TLS13};

use super::library::{Library, with_both_libraries};
use super::{connect, greet};

with_both_libraries!(
    new_connections_get_the_new_certificate_once_both_files_are_right,
    a_session_is_resumed_until_the_next_reload,
    no_resumed_session_gets_round_a_changed_client_ca,
);

fn new_connections_get_the_new_certificate_once_both_files_are_right(library: Library) {
    let (old, new) = (Authority::new(), Authority::new());
    let (broker, address) = library.serve(&old, &[]);
    let mut open = connect(tunnel::tls(address, &old, None), "open");

    fs::copy(&new.server.cert, &old.server.cert).unwrap();
    assert!(broker.reload().contains("but for 1"));
    broker.log().wait_for(&["ERROR", &old.server.key, "does not match", "stays in force"]);
    greet(address, &old.client_config(None)).unwrap();

    fs::copy(&new.server.key, &old.server.key).unwrap();
    assert!(broker.reload().ends_with("reloaded"));
    greet(address, &new.client_config(None)).unwrap();
    greet(address, &old.client_config(None)).unwrap_err();
    open.ping();
}

fn a_session_is_resumed_until_the_next_reload(library: Library) {
    let authority = Authority::new();
    let (broker, address) = library.serve(&authority, &[]);
    let config = authority.client_config(None);
    let kind = || greet(address, &config).unwrap().handshake_kind().unwrap();
    assert_eq!([kind(), kind()], [HandshakeKind::Full, HandshakeKind::Resumed]);
    broker.reload();
    assert_eq!(kind(), HandshakeKind::Full);
}

fn no_resumed_session_gets_round_a_changed_client_ca(library: Library) {
    for version in [&TLS12, &TLS13] {
        let (authority, successor) = (Authority::new(), Authority::new());
        let (broker, address) = library.serve(&authority, &[&authority.client_ca_flag()]);
        let alice = authority.client_config_for(&[version], Some(&authority.client("alice")));
        for _ in 0..2 {
            assert_eq!(greet(address, &alice).unwrap().handshake_kind(), Some(HandshakeKind::Full));
        }
        fs::copy(&successor.ca, &authority.ca).unwrap();
        broker.reload();
        greet(address, &alice).unwrap_err();
        greet(address, &authority.client_config(Some(&successor.client("bob")))).unwrap();
    }
}
