//! Clients' certificates.

use brokersmith_tests::certificates::{Authority, params};
use brokersmith_tests::tunnel;
use rustls::version::{TLS12, TLS13};

use super::library::{Library, with_both_libraries};
use super::{connect, greet};

with_both_libraries!(
    the_user_is_the_common_name_or_else_the_first_dns_name,
    a_certificate_is_optional_unless_it_is_required,
    an_unfit_certificate_is_refused_even_where_none_is_needed,
);

fn the_user_is_the_common_name_or_else_the_first_dns_name(library: Library) {
    let authority = Authority::new();
    let (broker, address) = library.serve(&authority, &[&authority.client_ca_flag()]);
    let below = authority.intermediate();
    for (credentials, user) in [
        (authority.sign(&params(Some("Zoë"), &["a.example"])), "Zoë"),
        (authority.sign(&params(None, &["127.0.0.1", "b.example", "c.example"])), "b.example"),
        (below.client("bob"), "bob"),
    ] {
        greet(address, &authority.client_config(Some(&credentials))).unwrap();
        broker.log().wait_for(&[&format!("of user {user:?}"), "connected with"]);
    }
}

fn a_certificate_is_optional_unless_it_is_required(library: Library) {
    let authority = Authority::new();
    let ca = authority.client_ca_flag();
    let (lenient, address) = library.serve(&authority, &[&ca, "--allow-anonymous"]);
    connect(tunnel::tls(address, &authority, None), "nameless");
    assert!(!lenient.log().wait_for(&["nameless", "connected with"]).contains("of user"));

    let (strict, address) = library.serve(&authority, &[&ca, "--tls.require-client-cert"]);
    for version in [&TLS12, &TLS13] {
        greet(address, &authority.client_config_for(&[version], None)).unwrap_err();
    }
    strict.log().wait_for(&["WARN", "no certificate", "`tls.require-client-cert`"]);
    connect(tunnel::tls(address, &authority, Some("alice")), "named").ping();
}

fn an_unfit_certificate_is_refused_even_where_none_is_needed(library: Library) {
    let (authority, stranger) = (Authority::new(), Authority::new());
    let (broker, address) =
        library.serve(&authority, &[&authority.client_ca_flag(), "--allow-anonymous"]);
    let mut expired = params(Some("alice"), &[]);
    expired.not_after = rcgen::date_time_ymd(2001, 1, 1);
    for (credentials, reason) in [
        (stranger.client("alice"), "not signed by an authority in `tls.client-ca`"),
        (authority.sign(&expired), "expired"),
        (authority.sign(&params(None, &[])), "neither a common name nor a DNS name"),
        (authority.client("alice\0.example"), "control character"),
    ] {
        greet(address, &authority.client_config(Some(&credentials))).unwrap_err();
        broker.log().wait_for(&["WARN", "TLS handshake", reason]);
    }
}
