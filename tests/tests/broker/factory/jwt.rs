//! `jwt`, with tokens that are made without the broker's library.

use std::sync::{Arc, Mutex};
use std::time::UNIX_EPOCH;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use brokersmith_tests::Version::V5;
use brokersmith_tests::certificates::Authority;
use brokersmith_tests::http::HttpClient;
use brokersmith_tests::web_server::{Answer, WebServer};
use brokersmith_tests::{Broker, Connect, RawClient, products, tunnel};
use ring::hmac;
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use serde_json::{Value, json};

use super::{Site, log_in};
use crate::support::{event, heard, parse};

const COMMENT: &str = "# It is long enough to pass for a secret.";
const SECRET: &str = "0123456789abcdef0123456789abcdef";

fn in_seconds(seconds: i64) -> i64 {
    UNIX_EPOCH.elapsed().unwrap().as_secs().cast_signed() + seconds
}

/// Those of a good token, with `changes`. A null takes a claim away.
fn claims(changes: Value) -> Value {
    let mut claims =
        json!({ "sub": "press", "exp": in_seconds(3600), "read": "a/#", "write": ["a/1"] });
    let members = claims.as_object_mut().unwrap();
    members.extend(changes.as_object().unwrap().clone());
    members.retain(|_, value| !value.is_null());
    claims
}

fn token(algorithm: &str, claims: &Value, sign: impl FnOnce(&[u8]) -> Vec<u8>) -> String {
    let parts =
        [&json!({ "alg": algorithm }), claims].map(|it| BASE64.encode(it.to_string())).join(".");
    format!("{parts}.{}", BASE64.encode(sign(parts.as_bytes())))
}

fn with_secret(secret: &str, claims: &Value) -> String {
    let key = hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes());
    token("HS256", claims, |text| hmac::sign(&key, text).as_ref().into())
}

struct Issuer(rcgen::KeyPair);

impl Issuer {
    fn new() -> Self {
        Self(rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap())
    }

    fn sign(&self, claims: &Value) -> String {
        let random = SystemRandom::new();
        let key = EcdsaKeyPair::from_pkcs8(
            &ECDSA_P256_SHA256_FIXED_SIGNING,
            self.0.serialized_der(),
            &random,
        );
        token("ES256", claims, |text| key.unwrap().sign(&random, text).unwrap().as_ref().into())
    }

    fn jwks(&self) -> Value {
        let (x, y) = self.0.public_key_raw()[1..].split_at(32);
        json!({ "keys": [{ "kty": "EC", "crv": "P-256", "x": BASE64.encode(x), "y": BASE64.encode(y) }] })
    }
}

fn site_with_secret(more: &str) -> Site {
    let site = Site::new(&format!("jwt.secret-file = 'secret'\n{more}"));
    site.write("secret", format!("{COMMENT}\n{SECRET}\n"));
    site
}

#[test]
fn a_token_gives_its_user_and_its_topics_over_every_transport() {
    let site = site_with_secret("");
    let (broker, token) = (site.start(), with_secret(SECRET, &claims(json!({}))));
    let mut browser = RawClient::open(tunnel::websocket(broker.listener_of("websocket", 0)), V5);
    assert_eq!(browser.connect(&Connect::new(V5, "b").login("anybody", &token)).code, 0);
    browser.subscribe("#", 0);
    let mut device = broker.connect_with(&Connect::new(V5, "d").login("", &token));
    assert_eq!(device.try_publish(event("a/2", 0)).code(), 0x87);
    device.publish(event("a/1", 1));
    let http = HttpClient::of(&broker).bearer(&token);
    assert_eq!(http.post("/v1/events/a/2", "0").status, 403);
    assert_eq!(http.command("rule.list", &json!({})).status, 403);
    http.publish("a/1", "2");
    assert_eq!(heard(&mut browser), ["a/1 1", "a/1 2"]);
}

#[test]
fn without_auth_a_token_still_counts_as_a_login_behind_a_proxy() {
    let site = site_with_secret("");
    let mut command = products::command("tokens");
    command.current_dir(&site.0).args(["--jwt.secret-file=secret", "--http.listen=127.0.0.1:0"]);
    let broker = Broker::spawn(command.arg(Broker::ANY_PORT));
    let token = with_secret(SECRET, &claims(json!({})));
    let http = HttpClient::of(&broker).bearer(&token).with("host", "broker.example");
    http.publish("a/1", "1");
    let document = parse(&http.get("/v1/openapi.json").body);
    assert!(document["components"]["securitySchemes"]["bearer"].is_object());
}

#[test]
fn a_flawed_token_is_refused_and_never_logged() {
    let issuer = Issuer::new();
    let site =
        Site::new("log.level = 'debug'\n[jwt]\nkeys = 'keys'\nissuer = 'us'\naudience = 'broker'");
    site.write("keys", issuer.0.public_key_pem());
    let broker = site.start();
    let with = |name: &str, value: Value| {
        let mut changes = json!({ "iss": "us", "aud": ["broker"] });
        changes[name] = value;
        claims(changes)
    };
    let good = with("jti", json!("1"));
    let tokens = [
        token("none", &good, |_| Vec::new()),
        with_secret(&issuer.0.public_key_pem(), &good),
        Issuer::new().sign(&good),
        issuer.sign(&with("exp", Value::Null)),
        issuer.sign(&with("exp", json!(in_seconds(-1)))),
        issuer.sign(&with("exp", json!(in_seconds(-1) * 1000))),
        issuer.sign(&with("nbf", json!(in_seconds(600)))),
        issuer.sign(&with("iss", json!("them"))),
        issuer.sign(&with("aud", json!("other"))),
        issuer.sign(&with("sub", Value::Null)),
        issuer.sign(&with("read", json!(["a/#/b"]))),
    ];
    for (number, token) in tokens.iter().enumerate() {
        assert_eq!(log_in(&broker, "u", token), 0x87, "token {number}");
        assert_eq!(HttpClient::of(&broker).bearer(token).post("/v1/events/a/1", "").status, 401);
    }
    assert_eq!(log_in(&broker, &issuer.sign(&good), "misplaced"), 0x87);
    assert_eq!(log_in(&broker, "u", &issuer.sign(&good)), 0);
    broker.reload();
    assert!(!broker.log().lines().concat().contains("eyJ"), "{:#?}", broker.log().lines());
}

#[test]
fn a_client_is_disconnected_when_its_token_expires() {
    let site = site_with_secret("");
    let broker = site.start();
    let token = with_secret(SECRET, &claims(json!({ "exp": in_seconds(3) })));
    broker.connect_with(&Connect::new(V5, "d").login("u", &token)).expect_closed(0x87);
}

#[test]
fn without_lists_the_acl_file_decides_and_without_that_there_are_no_rights() {
    let token = with_secret(SECRET, &claims(json!({ "read": null, "write": null })));
    for (config, code) in [("", 0x87), ("acl.file = 'acl'", 0x10)] {
        let site = site_with_secret(config);
        site.write("acl", "user press\ntopic write b");
        let broker = site.start();
        let mut client = broker.connect_with(&Connect::new(V5, "d").login("u", &token));
        assert_eq!(
            ["b", "c"].map(|topic| client.try_publish(event(topic, 0)).code()),
            [code, 0x87]
        );
    }
}

#[test]
fn keys_rotate_without_a_restart() {
    let (authority, old, new, claims) =
        (Authority::new(), Issuer::new(), Issuer::new(), claims(json!({})));
    let published = Arc::new(Mutex::new(old.jwks()));
    let own = Arc::clone(&published);
    let server = WebServer::with_tls(&authority, move |_| Answer::ok(own.lock().unwrap()));
    let site = Site::new(&format!("[jwt]\nkeys = '{}/jwks'\nca = '{}'", server.url, authority.ca));
    let broker = site.start();
    server.next_request();
    assert_eq!(log_in(&broker, "u", &old.sign(&claims)), 0);
    *published.lock().unwrap() = new.jwks();
    assert_eq!([&new, &old].map(|it| log_in(&broker, "u", &it.sign(&claims))), [0, 0x87]);

    let (site, other) = (site_with_secret(""), SECRET.to_uppercase());
    let broker = site.start();
    assert_eq!(log_in(&broker, "u", &with_secret(COMMENT, &claims)), 0x87);
    site.write("secret", &other);
    broker.reload();
    assert_eq!(
        [&other, SECRET].map(|it| log_in(&broker, "u", &with_secret(it, &claims))),
        [0, 0x87]
    );
}
