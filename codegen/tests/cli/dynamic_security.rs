//! `infer --mosquitto` on the users, groups and roles of a `dynamic-security.json`.

use expect_test::expect;
use serde_json::{Value, json};

use crate::sandbox::{Outcome, Sandbox};

const CONF: &str =
    "listener 1\nplugin mosquitto_dynamic_security.so\nplugin_opt_config_file d.json";

fn infer(conf: &str, directory: &Value, flags: &str) -> (Sandbox, Outcome) {
    let sandbox = Sandbox::new();
    sandbox.write("m.conf", conf);
    sandbox.write("d.json", directory.to_string());
    let outcome = sandbox.run(&format!("infer --mosquitto m.conf {flags}"));
    (sandbox, outcome)
}

/// Each rule is `ACLTYPE allow|deny TOPIC`, and has a higher priority than the next.
fn role(name: &str, rules: &[&str]) -> Value {
    let acls = rules.iter().rev().zip(0..).map(|(rule, priority)| {
        let words = Vec::from_iter(rule.split(' '));
        json!({ "acltype": words[0], "allow": words[1] == "allow", "topic": words[2], "priority": priority })
    });
    json!({ "rolename": name, "acls": Vec::from_iter(acls) })
}

fn client(name: &str, role: &str) -> Value {
    json!({ "username": name, "encoded_password": "$7$1$a$b", "roles": [{ "rolename": role }] })
}

#[test]
fn what_cannot_be_kept_becomes_stricter_and_is_listed() {
    let mut tame = role("tame", &["subscribePattern allow a/#", "subscribeLiteral allow b"]);
    tame["allowwildcardsubs"] = false.into();
    let directory = json!({
        "defaultACLAccess": { "publishClientReceive": true },
        "clients": [
            client("admin", "admin"),
            client("device", "device"),
            client("editor", "editor"),
            client("tame", "tame"),
            client("typo", "Admin"),
            client("two\nuser admin", "admin"),
            { "username": "old", "password": "d", "salt": "s", "iterations": 101 },
            { "username": "off", "encoded_password": "$7$1$a$b", "Disabled": true },
            { "username": "bound", "encoded_password": "$7$1$a$b", "clientid": "b" },
        ],
        "roles": [
            role("admin", &[
                "publishClientSend allow $CONTROL/dynamic-security/#",
                "subscribePattern allow $SYS/#",
                "subscribePattern deny secret/#",
                "subscribePattern allow #",
            ]),
            role("device", &["publishClientSend allow u/%u/#", "publishClientSend allow c/%c"]),
            role("editor", &[
                "publishClientSend deny a/fixed",
                "publishClientSend allow a/#",
                "subscribePattern allow a/#",
            ]),
            tame,
        ],
    });
    let (sandbox, outcome) = infer(CONF, &directory, "--secrets s");
    expect![[r#"
        admin:$7$1$a$b
        device:$7$1$a$b
        editor:$7$1$a$b
        old:$7$101$s$d
        tame:$7$1$a$b
        typo:$7$1$a$b
    "#]]
    .assert_eq(&sandbox.read("s/dynamic-security.passwd"));
    expect![[r#"

        user admin
        topic read $SYS/#
        topic read #
        topic deny secret/#

        user device
        topic write u/device/#

        user editor
        topic readwrite a/#
        topic deny a/fixed

        user old

        user tame
        topic read b

        user typo
    "#]]
    .assert_eq(&sandbox.read("s/dynamic-security.acl"));
    assert_eq!(outcome.status, Some(1));
    expect![[r#"
        warning: not carried over:
          m.conf:3: `plugin_opt_config_file`: `$CONTROL` has no commands here: edit the two files, and send SIGHUP
          m.conf:3: `plugin_opt_config_file`: `admin` may not read `secret/#` by any filter, where Mosquitto refused only some
          m.conf:3: `plugin_opt_config_file`: `device` may not write `c/%c`: `%c` is for all clients or for none
          m.conf:3: `plugin_opt_config_file`: `editor` may not read `a/fixed`: a `deny` bars reading and writing, and beats any priority
          m.conf:3: `plugin_opt_config_file`: `tame` may not read `a/#`: wildcards cannot be barred
          m.conf:3: `plugin_opt_config_file`: `typo` cannot have the role `Admin`: there is none
        to do: Give the broker's user access to the files that the settings name.
        error: these are left out of the product:
          of the file at m.conf:3, the user `bound`: it is bound to a `clientid`, and here a user may take any
          of the file at m.conf:3, the user `two\nuser admin`: a password file cannot hold its name
    "#]].assert_eq(&outcome.stderr);
    assert!(!outcome.stdout.contains("$7$"));
}

#[test]
fn a_right_by_client_id_is_kept_if_everybody_has_it() {
    let directory = json!({
        "clients": [client("admin", "all"), client("device", "own")],
        "roles": [role("all", &["publishClientSend allow #"]), role("own", &["publishClientSend allow c/%c"])],
    });
    let by_certificate =
        "certfile c\nkeyfile k\ncafile a\nrequire_certificate true\nuse_identity_as_username true";
    for (more, is_kept) in [("", true), ("allow_anonymous true", false), (by_certificate, false)] {
        let (sandbox, outcome) = infer(&format!("{CONF}\n{more}"), &directory, "--secrets s");
        assert_eq!(
            sandbox.read("s/dynamic-security.acl").contains("pattern write c/%c\n"),
            is_kept
        );
        assert_eq!(outcome.succeeds().stderr.contains("`device` may not write `c/%c`"), !is_kept);
    }
}

#[test]
fn without_a_folder_nothing_is_written_and_the_product_waits_for_its_files() {
    let (sandbox, outcome) = infer(CONF, &json!({ "clients": [client("a", "b")] }), "");
    let outcome = outcome.fails(0, "`dynamic-security.passwd`, which `--secrets FOLDER` writes");
    assert!(outcome.stdout.contains("\nauth.password-file = \"dynamic-security.passwd\"\n"));
    assert!(outcome.stdout.contains("\nacl.file = \"dynamic-security.acl\"\n"));
    assert_eq!(sandbox.tree(".").len(), 2);
}

#[test]
fn a_file_that_may_be_misread_costs_its_listener() {
    for (directory, complaint) in [
        (json!([]), "no JSON object"),
        (
            json!({ "clients": [{ "username": "a", "disabled": "true" }] }),
            "`a` in `clients`: `disabled` is not",
        ),
        (
            json!({ "clients": [{ "username": "a", "encoded_password": "$7$\nb:$7$" }] }),
            "is no hash",
        ),
        (
            json!({ "roles": [role("r", &["publishClientSend deny a/#/b"])] }),
            "cannot hold the topic",
        ),
        (
            json!({ "roles": [role("r", &["publishClientSend allow a\ntopic"])] }),
            "cannot hold the topic",
        ),
        (json!({ "roles": [role("r", &["publish deny a"])] }), "`publish` is no `acltype`"),
    ] {
        infer(CONF, &directory, "--secrets s")
            .1
            .fails(1, complaint)
            .fails(1, "no listener is left");
    }
}
