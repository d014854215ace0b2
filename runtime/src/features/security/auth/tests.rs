use std::pin::Pin;
use std::rc::Rc;
use std::task::{self, Poll, Waker};

use super::secret::{Secret, Token};
use super::*;
use crate::types::connect_request::Credentials;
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
fn hashes_in_the_form_of_go_auth_are_read() {
    let users = users(&[
        "a:PBKDF2$sha512$10$MDEyMzQ1Njc4OWFiY2RlZg==$JKaDaMjg8usLZi6MQAh4kM4C4w/8B/9jZB4XsiUfNCbOHEj5tYrlnWPNJT7bXTFTD8/0PZQSLFrF671yIWUXaQ==",
        "b:PBKDF2$sha256$10$MDEyMzQ1Njc4OWFiY2RlZg==$TfrQQVTvznV3aU8Q602xukwQNiJwXVSwJd5vlw5RDqM=",
    ]);
    for hash in ["a", "b"].map(|user| users.hash_of(user).unwrap()) {
        assert!(hash.verify(b"wonder") && !hash.verify(b"wander"));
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
        ("dave:PBKDF2$sha512$10$AAAA$", "damaged"),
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
    auth.realms[0].directory.replace_users(Some(users(&[ALICE, BOB])));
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

type Pending = Pin<Box<dyn Future<Output = Result<Decision, Refusal>>>>;

/// Clients behind one address. Nothing is answered that must wait until it is [finished](Self::finish).
struct Proxy {
    auth: Auth,
    cx: Context<'static>,
}

impl Proxy {
    /// Alice has logged in, as the client `phone`.
    fn new(memory: u64) -> Self {
        let mut env = Env::new(&Registry::EMPTY);
        env.memory.bytes = memory;
        let settings =
            Settings { password_file: String::new(), max_token_lifetime: SHORT_LIFETIME };
        let mut auth = Auth::new(&settings, &mut env).unwrap();
        auth.realms[0].directory.replace_users(Some(users(&[ALICE, BOB, CAROL])));
        let mut proxy = Self { auth, cx: Context::new(env, Time::from_millis(1)) };
        let mut first = proxy.begin("phone", "alice", "wonder");
        assert!(proxy.finish(&mut first));
        proxy
    }

    fn begin(&mut self, client: &str, user: &str, password: &str) -> Pending {
        let request = ConnectRequest {
            credentials: Credentials::Password(password.as_bytes().into()),
            peer: Some([127, 0, 0, 1].into()),
            ..ConnectRequest::new(Rc::new(Identity::new(client, Some(user))))
        };
        self.auth.authenticate(&request, &mut self.cx).into_future()
    }

    /// Whether the client is let in, if it is answered at once.
    fn try_now(&mut self, client: &str, user: &str, password: &str) -> Option<bool> {
        is_accepted(&mut self.begin(client, user, password))
    }

    fn finish(&mut self, login: &mut Pending) -> bool {
        loop {
            self.auth.lifecycle(&Lifecycle::Tick, &mut self.cx);
            match is_accepted(login) {
                Some(is_accepted) => return is_accepted,
                None => std::thread::yield_now(),
            }
        }
    }
}

fn is_accepted(login: &mut Pending) -> Option<bool> {
    match login.as_mut().poll(&mut task::Context::from_waker(Waker::noop())) {
        Poll::Ready(decision) => Some(matches!(decision, Ok(Decision::Accept(_)))),
        Poll::Pending => None,
    }
}

#[test]
fn logins_under_other_names_do_not_delay_a_verified_user() {
    let mut proxy = Proxy::new(u64::MAX);
    for number in 0..2000 {
        assert_eq!(proxy.try_now("c", &format!("user{number}"), "guess"), None);
    }
    assert_eq!(proxy.try_now("laptop", "alice", "wonder"), Some(true));
}

#[test]
fn guesses_at_a_name_delay_only_client_ids_that_have_not_logged_in_under_it() {
    let mut proxy = Proxy::new(u64::MAX);
    for number in 0..2000 {
        assert_eq!(proxy.try_now(&format!("c{number}"), "alice", "guess"), None);
    }
    assert_eq!(proxy.try_now("phone", "alice", "wonder"), Some(true));
    assert_eq!(proxy.try_now("stranger", "alice", "wonder"), None);
    // Knowing the client id makes no guess free either.
    assert_eq!(proxy.try_now("phone", "alice", "guess"), None);
    assert_eq!(proxy.try_now("phone", "alice", "wonder"), None);
}

#[test]
fn user_names_take_turns() {
    let mut proxy = Proxy::new(u64::MAX);
    let mut flood = Vec::from_iter((0..2000).map(|_| proxy.begin("c", "carol", "guess")));
    let mut bob = proxy.begin("b", "bob", "builder");
    assert!(proxy.finish(&mut bob));
    let answered = flood.iter_mut().filter_map(is_accepted).count();
    assert!(answered <= 4, "{answered}");
}

#[test]
fn a_guess_that_finds_no_room_is_not_free() {
    let mut proxy = Proxy::new(1 << 20);
    let waiting = (0..2000).filter(|it| proxy.try_now("c", &format!("u{it}"), "guess").is_none());
    assert!(waiting.count() < 100 && proxy.auth.realms[0].checks.memory() < 40 << 10);
    assert_eq!(proxy.try_now("laptop", "alice", "wonder"), Some(true));
    assert_eq!(proxy.try_now("stranger", "alice", "guess"), Some(false));
    assert_eq!(proxy.try_now("stranger", "alice", "wonder"), Some(false));
    assert_eq!(proxy.try_now("phone", "alice", "wonder"), Some(true));
}
