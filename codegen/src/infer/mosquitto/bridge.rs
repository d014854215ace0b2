//! One of Mosquitto's `connection` sections.

use brokersmith_runtime::wiring;
use toml_edit::{Array, Value};

use super::conf::Directive;
use super::directives::{Carried, harmless, without_counterpart};
use super::files::check_folder;
use super::listener::check_tls_version;
use super::secrets::Secrets;
use super::settings::Keys;
use crate::infer::needs::{Needs, Place};

/// The longest keep-alive that a bridge can announce, in seconds.
const LONGEST_KEEP_ALIVE: i64 = 7200;

pub(super) struct Bridge<'d> {
    pub head: &'d Directive,
    pub directives: Vec<&'d Directive>,
    /// The first of its restrictions that is not carried over.
    pub lost: Option<&'d Place>,
}

impl<'d> Bridge<'d> {
    fn get(&self, name: &str) -> Option<&'d Directive> {
        self.directives.iter().copied().rfind(|it| it.name() == name)
    }

    fn is_on(&self, name: &str, default: bool) -> bool {
        self.get(name).map_or(default, Directive::is_on)
    }

    fn number(&self, name: &str) -> Option<i64> {
        self.get(name)?.number().ok()
    }

    fn authorities(&self) -> Option<&'d Directive> {
        self.get("bridge_cafile").or(self.get("bridge_capath"))
    }

    /// The directive that gives it TLS.
    fn tls(&self) -> Option<&'d Directive> {
        let own = self.authorities().or(self.get("bridge_psk"));
        own.or(self.get("bridge_tls_use_os_certs").filter(|it| it.is_on()))
    }

    /// Makes it the bridge `name`. An error says why it is left out.
    pub fn carry_over(
        &self,
        name: &str,
        secrets: &mut Secrets,
        needs: &mut Needs,
    ) -> Result<(), String> {
        if let Some(lost) = self.lost {
            return Err(format!("the {lost} is not carried over"));
        }
        for (one, other) in
            [("bridge_certfile", "bridge_keyfile"), ("bridge_psk", "bridge_identity")]
        {
            if self.get(one).is_some() != self.get(other).is_some() {
                return Err(format!("it has only one of `{one}` and `{other}`"));
            }
        }
        self.authorities().into_iter().try_for_each(check_folder)?;
        let mut keys = self.addresses()?;
        keys.append(self.session());
        keys.append(self.tls_keys(needs));
        let password = self.get("remote_username").and(self.get("remote_password"));
        let secret_files =
            [("password-file", password, "password"), ("psk-file", self.get("bridge_psk"), "psk")];
        let secret_files =
            secret_files.map(|(key, it, ending)| (key, it, format!("{name}.{ending}")));
        for (key, secret, file) in &secret_files {
            secret.iter().for_each(|it| keys.add(key, secrets.path(file), it));
        }
        keys.add("topics", self.topics(needs).ok_or("it has no topic")?, self.head);

        let prefix = format!("bridge.{name}");
        needs.check_together(keys.under(&prefix))?;
        needs.feature("bridge", self.head.place.to_string());
        self.tls().into_iter().for_each(|it| needs.feature("tls", it.place.to_string()));
        keys.set(&prefix, needs);
        for (_, secret, file) in secret_files {
            if let Some(Directive { place, value, .. }) = secret
                && let Err(why) = secrets.add(&file, format!("{value}\n"))
            {
                needs.omit(place, why);
            }
        }
        Ok(())
    }

    fn addresses(&self) -> Result<Keys<'d>, &'static str> {
        let directive = self.get("address").ok_or("it has no address")?;
        let scheme = if self.tls().is_some() { "tls://" } else { "" };
        let mut all = directive.words().into_iter().map(|it| match it.rsplit_once(':') {
            Some((host, port)) if host.contains(':') && !host.starts_with('[') => {
                format!("{scheme}[{host}]:{port}")
            }
            Some(_) => format!("{scheme}{it}"),
            None => format!("{scheme}{it}:1883"),
        });
        let mut keys = Keys::default();
        keys.add("address", all.next().ok_or("it has no address")?, directive);
        let fallbacks = Array::from_iter(all);
        if !fallbacks.is_empty() {
            keys.add("fallbacks", fallbacks, directive);
            keys.add("round-robin", self.is_on("round_robin", false), directive);
        }
        Ok(keys)
    }

    /// How it logs in and behaves, with Mosquitto's defaults.
    fn session(&self) -> Keys<'d> {
        let (mut keys, head) = (Keys::default(), self.head);
        match self.get("remote_clientid") {
            None => keys.add("client-id", format!("{{hostname}}.{}", head.first_word()), head),
            given => keys.copy("client-id", given),
        }
        keys.copy("user", self.get("remote_username"));

        let protocol = match self.get("bridge_protocol_version").map(Directive::first_word) {
            Some("mqttv50") => "mqtt5",
            Some("mqttv31") => "mqtt31",
            _ => "mqtt311",
        };
        keys.add("protocol", protocol, head);
        if protocol == "mqtt5" {
            let seconds = self.number("bridge_session_expiry_interval").unwrap_or(0);
            keys.add("session-expiry", format!("{seconds}s"), head);
        }
        // A bridge announces twice its `keep-alive`, and the other broker should see no change.
        let announced =
            self.number("keepalive_interval").unwrap_or(60).clamp(5, LONGEST_KEEP_ALIVE);
        keys.add("keep-alive", format!("{}s", announced / 2), head);
        if let Some(directive) = self.get("restart_timeout")
            && let Ok(seconds) = longest_pause(directive)
        {
            keys.add("max-pause", format!("{seconds}s"), directive);
        }

        let is_clean = self.is_on("cleansession", false);
        for (key, is_on) in [
            ("clean-session", is_clean),
            ("local-clean-session", self.is_on("local_cleansession", is_clean)),
            ("try-private", protocol != "mqtt5" && self.is_on("try_private", true)),
            ("resend-retained", true),
            ("trusted", true),
        ] {
            if is_on {
                keys.add(key, true, head);
            }
        }
        if !self.is_on("bridge_outgoing_retain", true) {
            keys.add("outgoing-retain", false, head);
        }
        if self.is_on("notifications", true) {
            let is_local = self.is_on("notifications_local_only", false);
            keys.add("notifications", if is_local { "local" } else { "both" }, head);
            keys.copy("notification-topic", self.get("notification_topic"));
        }
        keys
    }

    fn tls_keys(&self, needs: &mut Needs) -> Keys<'d> {
        let mut keys = Keys::default();
        let mut list = |name, why: &str| {
            needs.not_carried.extend(self.get(name).map(|it| (it.place.clone(), why.to_owned())));
        };
        if self.tls().is_none() {
            list("bridge_certfile", "without a `bridge_cafile`, Mosquitto uses no TLS either");
            return keys;
        }
        let authorities = self.authorities();
        if self.get("bridge_cafile").is_some() {
            list("bridge_capath", "`ca` is one file or one folder, so only the file is trusted");
        }
        if authorities.is_some() && self.is_on("bridge_tls_use_os_certs", false) {
            list("bridge_tls_use_os_certs", "with a `ca`, only that is trusted");
        }
        keys.copy("ca", authorities);
        for (key, name) in [
            ("cert", "bridge_certfile"),
            ("key", "bridge_keyfile"),
            ("ciphers", "bridge_ciphers"),
            ("ciphersuites", "bridge_ciphers_tls1.3"),
            ("psk-identity", "bridge_identity"),
        ] {
            keys.copy(key, self.get(name));
        }
        if let Some(it) = self.get("bridge_alpn") {
            keys.add("alpn", Array::from_iter([&it.value]), it);
        }
        if let Some(it) = self.get("bridge_tls_version").filter(|it| it.first_word() == "tlsv1.3") {
            keys.add("min-version", "tls13", it);
        }
        if let Some(it) = self.get("bridge_insecure").filter(|it| it.is_on()) {
            keys.add("verify-name", false, it);
        }
        keys
    }

    /// Its `topic` lines, one to a line of the product file.
    fn topics(&self, needs: &mut Needs) -> Option<Array> {
        let mut topics = Array::new();
        for directive in self.directives.iter().filter(|it| it.name() == "topic") {
            match wiring::bridge::check_text("topics", &directive.value) {
                Ok(()) => {
                    topics.push_formatted(Value::from(&directive.value).decorated("\n    ", ""))
                }
                Err(why) => {
                    let Place { file, line, .. } = &directive.place;
                    needs.left_out.push(format!("the bridged topic at {file}:{line}: {why}"));
                }
            }
        }
        topics.set_trailing("\n");
        topics.set_trailing_comma(true);
        (!topics.is_empty()).then_some(topics)
    }
}

/// The seconds of `restart_timeout CONSTANT` or `restart_timeout BASE CAP`.
fn longest_pause(directive: &Directive) -> Result<i64, &'static str> {
    let last =
        directive.words().into_iter().take(2).next_back().and_then(|it| it.parse::<i64>().ok());
    Ok(last.ok_or("its value is no whole number")?.clamp(1, 7200))
}

/// Whether a [`Bridge`] can make use of a directive.
pub(super) fn check(directive: &Directive) -> Carried {
    match directive.name() {
        "address"
        | "bridge_alpn"
        | "bridge_cafile"
        | "bridge_capath"
        | "bridge_certfile"
        | "bridge_ciphers"
        | "bridge_ciphers_tls1.3"
        | "bridge_identity"
        | "bridge_keyfile"
        | "bridge_psk"
        | "connection"
        | "notification_topic"
        | "remote_clientid"
        | "remote_password"
        | "remote_username"
        | "topic" => _ = directive.text()?,
        "bridge_insecure"
        | "bridge_outgoing_retain"
        | "bridge_tls_use_os_certs"
        | "cleansession"
        | "local_cleansession"
        | "notifications"
        | "notifications_local_only"
        | "round_robin"
        | "try_private" => _ = directive.switch()?,
        "bridge_protocol_version"
            if matches!(directive.first_word(), "mqttv31" | "mqttv311" | "mqttv50") => {}
        "bridge_protocol_version" => return Err("it names no version of MQTT".into()),
        "bridge_session_expiry_interval" => _ = directive.number()?,
        "bridge_tls_version" => return check_tls_version(directive),
        "keepalive_interval" if directive.number()? <= LONGEST_KEEP_ALIVE => {}
        "keepalive_interval" => return harmless("a bridge announces at most two hours"),
        "restart_timeout" => _ = longest_pause(directive)?,
        _ => return without_counterpart(directive),
    }
    Ok(())
}
