//! The files of certificates and keys, right and wrong.

use std::fs;
use std::process::Command;

use brokersmith_tests::certificates::{Authority, Credentials, params};
use brokersmith_tests::{Process, installed, products};

use super::{greet, start};

fn read(path: &str) -> String {
    fs::read_to_string(path).unwrap()
}

/// What `--check` has against `flags`.
#[track_caller]
fn complaint(flags: &[&str]) -> String {
    let outcome = Process::run(products::command("web").arg("--check").args(flags));
    assert!(matches!(outcome.status, Some(1 | 2)), "{flags:?}: {}", outcome.stderr);
    outcome.stderr
}

#[track_caller]
fn assert_refused(cert: &str, key: &str, words: &[&str]) -> String {
    let said = complaint(&["--tls.cert", cert, "--tls.key", key]);
    assert!(words.iter().all(|word| said.contains(word)), "{said:?} lacks one of {words:?}");
    said
}

#[test]
fn a_chain_and_its_key_may_share_a_file_that_was_edited_on_windows() {
    let root = Authority::new();
    let mut below = root.intermediate();
    let joined = format!("\u{FEFF}{}\u{FEFF}{}", read(&below.server.cert), read(&below.server.key));
    let path = below.write(joined.replace('\n', "\r\n"));
    below.server = Credentials { cert: path.clone(), key: path };
    let (_broker, address) = start(&below, &[]);
    let tls = greet(address, &root.client_config(None)).unwrap();
    assert_eq!(tls.peer_certificates().unwrap().len(), 2);
}

#[test]
fn a_certificate_may_be_in_utf_16_as_powershell_writes_it() {
    let mut authority = Authority::new();
    let text = format!("\u{FEFF}{}", read(&authority.server.cert));
    let bytes = Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    authority.server.cert = authority.write(bytes);
    let (_broker, address) = start(&authority, &[]);
    greet(address, &authority.client_config(None)).unwrap();
}

#[test]
fn keys_are_read_as_openssl_writes_them() {
    if !installed("openssl") {
        return;
    }
    let authority = Authority::new();
    let openssl = |arguments: &str, input: &[&str]| {
        let outcome = Process::run(Command::new("openssl").args(arguments.split(' ')).args(input));
        assert_eq!(outcome.status, Some(0), "{}", outcome.stderr);
        authority.write(outcome.stdout)
    };
    let certify = |key: &str| openssl("req -x509 -subj /CN=broker -key", &[key]);
    for (arguments, label) in [
        ("genrsa -traditional 2048", "BEGIN RSA PRIVATE KEY"),
        ("ecparam -genkey -name prime256v1", "BEGIN EC PRIVATE KEY"),
        ("genpkey -algorithm ed25519", "BEGIN PRIVATE KEY"),
    ] {
        let key = openssl(arguments, &[]);
        assert!(read(&key).contains(label));
        let flags = ["--check", "--tls.cert", &certify(&key), "--tls.key", &key];
        let outcome = Process::run(products::command("web").args(flags));
        assert_eq!(outcome.status, Some(0), "{label}: {}", outcome.stderr);
    }
    let Credentials { cert, key } = &authority.server;
    for form in ["pkey", "pkey -traditional"] {
        let locked = openssl(&format!("{form} -aes128 -passout pass:secret -in"), &[key]);
        assert_refused(cert, &locked, &[&locked, "line 1", "encrypted"]);
    }
    let weak = openssl("genrsa 1024", &[]);
    assert_refused(&certify(&weak), &weak, &[&weak, "2048"]);
}

#[test]
fn a_bad_file_is_named_with_its_line_and_never_quoted() {
    let authority = Authority::new();
    let Credentials { cert, key } = &authority.server;
    assert_refused(&format!("{cert}.gone"), key, &["cannot read", ".gone", "`tls.cert`"]);
    assert_refused(key, key, &[key, "`tls.cert`", "no certificate"]);
    assert_refused(cert, cert, &[cert, "`tls.key`", "no private key"]);
    assert_refused(&authority.ca, key, &[key, &authority.ca, "does not match"]);
    let junk = authority.write("\n-----BEGIN CERTIFICATE-----\nQQ==\n-----END CERTIFICATE-----\n");
    assert_refused(&junk, key, &[&junk, "line 2", "not an X.509 certificate"]);

    let text = read(key);
    let secret = text.lines().nth(1).unwrap();
    let second_key = format!("line {}", text.lines().count() + 1);
    for (bad, line, word) in [
        (format!("\n\n{}", text.replace(secret, &format!("{secret}!"))), "line 3", "Base64"),
        (text[..text.find("-----END").unwrap()].to_owned(), "line 1", "no END"),
        (text.replace('\n', " "), "line 1", "no END"),
        (text.repeat(2), &second_key, "second private key"),
    ] {
        let path = authority.write(bad);
        assert!(!assert_refused(cert, &path, &[&path, line, word]).contains(&secret[32..]));
    }
}

#[test]
fn a_revocation_list_is_refused_and_not_passed_over() {
    let authority = Authority::new();
    let list = "-----BEGIN X509 CRL-----\nQQ==\n-----END X509 CRL-----\n";
    let ca = authority.write(read(&authority.ca) + list);
    let [cert, key] = authority.server_flags();
    assert!(complaint(&[&cert, &key, "--tls.client-ca", &ca]).contains("revocation lists"));
}

#[test]
fn settings_that_are_half_given_name_what_is_missing() {
    let authority = Authority::new();
    let ([cert, key], ca) = (authority.server_flags(), authority.client_ca_flag());
    for (flags, missing) in [
        (&[&*cert][..], "`tls.key` must be"),
        (&[&key], "`tls.cert` must be"),
        (&[&ca], "`tls.cert` must be"),
        (&[&cert, &key, "--tls.require-client-cert"], "`tls.client-ca` must be"),
        (&["--mqtt.listen=tls://127.0.0.1:0"], "needs `tls.cert`"),
    ] {
        assert!(complaint(flags).contains(missing), "{flags:?}");
    }
}

#[test]
fn an_expired_certificate_is_warned_of() {
    let mut authority = Authority::new();
    let mut expired = params(Some("broker"), &["127.0.0.1"]);
    expired.not_after = rcgen::date_time_ymd(2001, 1, 1);
    authority.server = authority.sign(&expired);
    let (broker, _) = start(&authority, &[]);
    broker.log().wait_for(&["WARN", &authority.server.cert, "expired at 2001-01-01"]);

    let checked =
        Process::run(products::command("web").args(authority.server_flags()).arg("--check"));
    assert!(checked.status == Some(0) && checked.stderr.contains("expired at"), "{checked:?}");
}
