//! The console behind what people put in front of it.

use std::fs;
use std::net::TcpListener;
use std::process::Command;

use brokersmith_tests::certificates::Authority;
use brokersmith_tests::{Browser, Process, installed, locate};
use tempfile::TempDir;

use super::console::sign_in;
use crate::administration::Site;
use crate::support::{PASSWORD, event};

fn expect_live_topics(site: &Site, page: &Browser) {
    page.expect("#who", "root");
    page.click("a[href='#topics']");
    page.expect("#tree-status", "0 so far");
    site.connect("sensor").publish(event("plant/a", 1));
    page.expect("[data-topic=plant]", "1 event");
    page.enter("#publish-topic", "office/door");
    page.click("#publish");
    page.expect("[data-topic=office]", "1 event");
    page.click("a[href='#users']");
    page.expect("#users td", "sensor");
    page.expect_no_faults();
}

#[test]
fn a_client_certificate_signs_in() {
    let authority = Authority::new();
    let [cert, key] = authority.server_flags();
    let site =
        Site::start(&["--http.listen=tls://127.0.0.1:0", &cert, &key, &authority.client_ca_flag()]);
    let url = format!("https://{}/console", site.broker.listener_of("http", 0));
    let Some(page) = Browser::open_as(&authority, &authority.client("root"), &url) else { return };
    expect_live_topics(&site, &page);
}

#[test]
fn nginx_serves_it_under_a_prefix() {
    let Some(nginx) = installed("nginx").then(|| locate("nginx")).flatten() else { return };
    let public = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let (site, folder) =
        (Site::start(&[&format!("--http.origins=http://{public}")]), TempDir::new().unwrap());
    let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|it| format!("{it}_temp_path {it};"));
    let configuration = format!(
        "daemon off; master_process off; pid pid; error_log stderr notice; events {{}} http {{ access_log off; {}
         server {{ listen {public}; location /broker/ {{ proxy_pass http://{}/; }} }} }}",
        temporary.concat(),
        site.broker.listener_of("http", 0),
    );
    fs::write(folder.path().join("nginx.conf"), configuration).unwrap();
    let nginx = Process::spawn(
        Command::new(nginx).args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(folder.path()),
    );
    nginx.stderr.wait_for(&["event method"]);
    let Some(page) = Browser::open(&format!("http://{public}/broker/console")) else { return };
    sign_in(&page, "root", PASSWORD);
    expect_live_topics(&site, &page);
}
