use std::rc::Rc;
use std::task::{self, Poll, Waker};

use super::secret::Secret;
use super::*;
use crate::types::event::Identity;
use crate::types::registry::Registry;

/// As `mosquitto_passwd` 2.0 wrote them, for the passwords `wonder` and `builder`.
const ALICE: &str = "alice:$7$101$EQ+3mLgkEIHdMgC/$jIriASZtPj60KdhNt4fWYxpp6yImwVZOMb+ALcf8GmOwIdT+pOG538HNTzOOhs/Pui7SdDeVYUHUPDXDsfk5Cw==";
const BOB: &str = "bob:$6$9A7XSYgPfB3+0PKM$tQZ5reoWFx1cJAyLrGF05ZcVyGJdsJNMFhfWum6Uk2GfrMLiFtWbNdNGFcwNalLzDK8iGCZL1qqc0CsS+UavoA==";
/// As the reference implementation's `argon2` wrote it, for the password `singer`.
const CAROL: &str = "carol:$argon2id$v=19$m=64,t=1,p=1$c29tZXNhbHR5c2FsdA$VYeZFLCseWqzhYRxNWQi68KZPEoUrBcJ2q4ucSoX6eY";

fn users(lines: &[&str]) -> Users {
    parse(lines.join("\r\n").as_bytes()).unwrap()
}

#[test]
fn each_kind_of_hash_takes_its_password_and_no_other() {
    let users = users(&["\u{feff}# Users", ALICE, "", BOB, CAROL]);
    for (user, password) in [("alice", "wonder"), ("bob", "builder"), ("carol", "singer")] {
        let hash = users.hash_of(user).unwrap();
        assert!(hash.verify(password.as_bytes()), "{user}");
        assert!(!hash.verify(b"") && !hash.verify(format!("{password} ").as_bytes()), "{user}");
    }
}

#[test]
fn a_mistake_has_its_line_and_is_not_quoted() {
    let costly = CAROL.replace("m=64", "m=4194304");
    for (line, hint) in [
        ("hunter2", "USER:HASH"),
        ("dave:hunter2", "mosquitto_passwd -U"),
        ("dave:$6$hunter2$", "damaged"),
        ("dave:$7$0$AAAA$hunter2", "rounds"),
        ("dave:$argon2id$hunter2", "damaged"),
        (&BOB[..BOB.len() - 8], "damaged"),
        (&BOB.replace("9A7XSYgPfB3+0PKM", ""), "damaged"),
        (&costly, "1 GiB"),
        (ALICE, "on line 1 already"),
    ] {
        let bad = parse(format!("{ALICE}\n{line}\n").as_bytes()).err().unwrap();
        assert!(
            bad.number == 2 && bad.why.contains(hint) && !bad.why.contains("hunter2"),
            "{bad:?}"
        );
    }
}

#[test]
fn a_token_holds_only_unchanged_with_its_key_and_its_users_hash() {
    let (secret, before) = (Secret::new().unwrap(), users(&[ALICE, BOB]));
    let expires = Time::from_millis(5);
    let text = secret.write_token(&Token { user: "alice".into(), expires }, Some(&before));
    let token = secret.read_token(&text, Some(&users(&[ALICE]))).unwrap();
    assert_eq!((&*token.user, token.expires), ("alice", expires));

    assert!(Secret::new().unwrap().read_token(&text, Some(&before)).is_none());
    for after in [users(&[BOB]), users(&[&BOB.replace("bob", "alice")])] {
        assert!(secret.read_token(&text, Some(&after)).is_none());
    }
    for at in 0..text.len() {
        let other = if &text[at..=at] == "A" { "B" } else { "A" };
        for forged in [[&text[..at], other, &text[at + 1..]].concat(), text[..at].to_owned()] {
            assert!(secret.read_token(&forged, Some(&before)).is_none(), "{forged}");
        }
    }
}

#[test]
fn no_name_can_add_a_line_to_the_file() {
    for user in ["", "a:b", "a\nb", "#a", " a", "\u{feff}a", &"a".repeat(257)] {
        assert!(users::check_new(user, "secret").is_err(), "{user:?}");
    }
    assert!(users::check_new("Zoë B", "").is_err() && users::check_new("Zoë B", "x").is_ok());
}

#[test]
fn only_a_user_that_the_file_lacks_is_left_to_the_next_authenticator() {
    let mut env = Env::new(&Registry::EMPTY);
    let settings = Settings { password_file: String::new(), max_token_lifetime: SHORT_LIFETIME };
    let mut auth = Auth::new(&settings, &mut env).unwrap();
    auth.directory.replace_users(Some(users(&[ALICE, BOB])));
    let cx = &mut Context::new(env, Time::from_millis(1));
    let mut judge = |user, password: &str| {
        let request = ConnectRequest {
            credentials: Credentials::Password(password.as_bytes().into()),
            ..ConnectRequest::new(Rc::new(Identity::new("c", Some(user))))
        };
        let mut later = auth.authenticate(&request, cx).into_future();
        loop {
            auth.lifecycle(&Lifecycle::Tick, cx);
            match later.as_mut().poll(&mut task::Context::from_waker(Waker::noop())) {
                Poll::Ready(decision) => return decision,
                Poll::Pending => std::thread::yield_now(),
            }
        }
    };
    for _ in ["hashed", "remembered"] {
        assert!(
            matches!(judge("alice", "wonder"), Ok(Decision::Accept(it)) if &*it.user == "alice")
        );
    }
    assert!(judge("alice", "builder").is_err() && judge("alice", "").is_err());
    // That is the password of the decoy.
    assert!(matches!(judge("dave", "builder"), Ok(Decision::Next)));
    assert!(matches!(judge("dave", ""), Ok(Decision::Next)));
}
