//! Revocation lists, and folders of authorities.

use std::fs;

use brokersmith_tests::certificates::Authority;
use rustls::version::{TLS12, TLS13};
use tempfile::TempDir;

use super::greet;
use super::library::{Library, with_both_libraries};

with_both_libraries!(
    a_certificate_is_refused_from_the_reload_that_revokes_it,
    a_list_that_is_missing_or_out_of_date_shuts_out_its_authoritys_clients,
    a_list_that_would_not_apply_is_a_mistake,
    a_folder_has_the_authorities_that_openssl_would_find_in_it,
);

fn a_certificate_is_refused_from_the_reload_that_revokes_it(library: Library) {
    let authority = Authority::new();
    let ([alice, bob], list) = (authority.numbered_clients(), authority.write(""));
    fs::write(&list, authority.revocation_list(&[], 2999)).unwrap();
    let (broker, address) =
        library.serve(&authority, &[&authority.client_ca_flag(), "--tls.crl", &list]);
    let configs = [&TLS12, &TLS13].map(|it| authority.client_config_for(&[it], Some(&alice)));
    configs.iter().for_each(|config| drop(greet(address, config).unwrap()));

    fs::write(&list, authority.revocation_list(&[1], 2999)).unwrap();
    assert!(broker.reload().ends_with("reloaded"));
    configs.iter().for_each(|config| drop(greet(address, config).unwrap_err()));
    broker.log().wait_for(&["WARN", "its certificate is revoked in `tls.crl`"]);

    fs::write(&list, "").unwrap();
    assert!(broker.reload().contains("but for 1"));
    greet(address, &configs[0]).unwrap_err();
    greet(address, &authority.client_config(Some(&bob))).unwrap();
}

fn a_list_that_is_missing_or_out_of_date_shuts_out_its_authoritys_clients(library: Library) {
    let (authority, other) = (Authority::new(), Authority::new());
    let both = [&authority.ca, &other.ca].map(|it| fs::read_to_string(it).unwrap()).concat();
    let (both, list) =
        (authority.write(both), authority.write(authority.revocation_list(&[], 2001)));
    let (broker, address) =
        library.serve(&authority, &["--tls.client-ca", &both, "--tls.crl", &list]);
    broker.log().wait_for(&["WARN", &list, "the revocation list expired at 2001-01-01"]);
    for (signer, why) in
        [(&authority, "is out of date"), (&other, "has no list from the authority")]
    {
        greet(address, &authority.client_config(Some(&signer.client("alice")))).unwrap_err();
        broker.log().wait_for(&["WARN", "TLS handshake", "`tls.crl`", why]);
    }
}

fn a_list_that_would_not_apply_is_a_mistake(library: Library) {
    let authority = Authority::new();
    let ([cert, key], ca) = (authority.server_flags(), authority.client_ca_flag());
    let list = authority.revocation_list(&[], 2999);
    let twice = authority.write(list.clone() + &authority.revocation_list(&[1], 2999));
    let junk = authority.write("-----BEGIN X509 CRL-----\nQQ==\n-----END X509 CRL-----\n");
    for (file, why) in
        [(&twice, "second list"), (&authority.ca, "no revocation list"), (&junk, &junk)]
    {
        library.assert_refuses(&[&cert, &key, &ca, "--tls.crl", file], why);
    }
    library.assert_refuses(&[&cert, &key, "--tls.crl", &twice], "`tls.client-ca` must be");

    let joined = authority.write(fs::read_to_string(&authority.ca).unwrap() + &list);
    let flags = [&cert, &key, "--tls.client-ca", &joined, "--tls.crl", &joined];
    library.assert_refuses(&flags[..4], "only in a listener's `crl`");
    assert_eq!(library.check(&flags).status, Some(0));
}

fn a_folder_has_the_authorities_that_openssl_would_find_in_it(library: Library) {
    let (all, folder) = ([(); 3].map(|()| Authority::new()), TempDir::new().unwrap());
    let [cert, key] = all[0].server_flags();
    let ca = format!("--tls.client-ca={}", folder.path().display());
    library.assert_refuses(&[&cert, &key, &ca], "has no certificate");

    for (authority, name) in all.iter().zip(["a.pem", "b.crt", "c.pem.old"]) {
        fs::copy(&authority.ca, folder.path().join(name)).unwrap();
    }
    let (broker, address) = library.serve(&all[0], &[&ca]);
    let admits =
        |it: &Authority| greet(address, &all[0].client_config(Some(&it.client("a")))).is_ok();
    assert_eq!(all.each_ref().map(admits), [true, true, false]);

    std::os::unix::fs::symlink("b.crt", folder.path().join("5ed36f99.0")).unwrap();
    broker.reload();
    assert_eq!(all.each_ref().map(admits), [false, true, false]);
}
