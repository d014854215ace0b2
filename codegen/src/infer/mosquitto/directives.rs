//! What each directive of Mosquitto 2.0 and 2.1 applies to, and what is lost if it has no
//! counterpart.

use super::conf::Directive;

/// What a directive applies to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    /// The whole broker. So does any directive that is not known.
    Broker,
    /// All listeners, or under `per_listener_settings` only the one that it follows.
    Security,
    /// The `listener` that it follows.
    Listener,
    /// The `connection` that it follows.
    Bridge,
}

const OF_SECURITY: &str = "acl_file allow_anonymous allow_zero_length_clientid auth_plugin \
    auto_id_prefix password_file plugin psk_file";

const OF_LISTENERS: &str = "accept_protocol_versions bind_address bind_interface cafile capath \
    certfile ciphers ciphers_tls1.3 crlfile dhparamfile disable_client_cert_date_checks \
    enable_proxy_protocol http_dir keyfile listener listener_allow_anonymous \
    listener_auto_id_prefix max_connections max_qos max_topic_alias max_topic_alias_broker \
    mount_point plugin_use port protocol proxy_protocol_v2_require_tls psk_hint \
    require_certificate socket_domain tls_engine tls_engine_kpass_sha1 tls_keyform tls_version \
    use_identity_as_username use_subject_as_username use_username_as_clientid websockets_origin";

const OF_BRIDGES: &str = "address addresses bridge_alpn bridge_attempt_unsubscribe \
    bridge_bind_address bridge_cafile bridge_capath bridge_certfile bridge_ciphers \
    bridge_ciphers_tls1.3 bridge_identity bridge_insecure bridge_keyfile bridge_max_packet_size \
    bridge_max_topic_alias bridge_outgoing_retain bridge_protocol_version bridge_psk \
    bridge_receive_maximum bridge_reload_type bridge_require_ocsp bridge_session_expiry_interval \
    bridge_tcp_keepalive bridge_tcp_user_timeout bridge_tls_use_os_certs bridge_tls_version \
    cleansession clientid connection idle_timeout keepalive_interval local_cleansession \
    local_clientid local_password local_username notification_topic notifications \
    notifications_local_only password remote_clientid remote_password remote_username \
    restart_timeout round_robin start_type threshold topic try_private username";

/// No client can do more for want of these.
const HARMLESS: &str = "allow_duplicate_messages auto_id_prefix bridge_alpn \
    bridge_attempt_unsubscribe bridge_insecure bridge_max_topic_alias bridge_receive_maximum \
    bridge_reload_type bridge_tcp_keepalive bridge_tcp_user_timeout dhparamfile \
    disable_client_cert_date_checks enable_control_api http_dir idle_timeout \
    listener_auto_id_prefix local_clientid local_password local_username max_topic_alias_broker \
    notification_topic notifications notifications_local_only packet_buffer_size \
    queue_qos0_messages restart_timeout retry_interval round_robin threshold tls_engine \
    tls_engine_kpass_sha1 tls_keyform try_private upgrade_outgoing_qos websockets_headers_size \
    websockets_log_level";

fn is_in(names: &str, name: &str) -> bool {
    names.split(' ').any(|it| it == name)
}

impl Reach {
    pub fn of(directive: &Directive) -> Self {
        [(OF_SECURITY, Self::Security), (OF_LISTENERS, Self::Listener), (OF_BRIDGES, Self::Bridge)]
            .into_iter()
            .find(|(names, _)| is_in(names, directive.name()))
            .map_or(Self::Broker, |(_, reach)| reach)
    }
}

/// Why a directive is not carried over.
pub(super) struct Loss {
    pub why: String,
    /// Whether what it applies to would be more open without it, and so must be left out.
    pub restricts: bool,
}

pub(super) type Carried = Result<(), Loss>;

/// A directive restricts unless it is known to be [`harmless`].
impl<T: Into<String>> From<T> for Loss {
    fn from(why: T) -> Self {
        Self { why: why.into(), restricts: true }
    }
}

pub(super) fn harmless(why: impl Into<String>) -> Carried {
    Err(Loss { why: why.into(), restricts: false })
}

/// Judges a directive that no feature or setting stands for. With some values it asks for nothing
/// that the product does not do anyway.
pub(super) fn without_counterpart(directive: &Directive) -> Carried {
    const NO_SETTING: &str = "there is no such setting here";
    let (name, word) = (directive.name(), directive.first_word());
    let begins = |prefixes: &[&str]| prefixes.iter().any(|it| name.starts_with(it));
    let only_if = |is_met: bool, why: &str| if is_met { Ok(()) } else { Err(why.into()) };
    match name {
        "allow_zero_length_clientid" | "bridge_outgoing_retain" => {
            only_if(directive.switch()?, NO_SETTING)
        }
        "bridge_require_ocsp"
        | "check_retain_source"
        | "proxy_protocol_v2_require_tls"
        | "use_subject_as_username"
        | "use_username_as_clientid" => only_if(!directive.switch()?, NO_SETTING),
        "cleansession" | "local_cleansession" => only_if(
            !directive.switch()?,
            "a bridge's session is persistent, and delivers what was sent while its link was down",
        ),
        "bridge_max_packet_size"
        | "global_max_clients"
        | "max_inflight_bytes"
        | "memory_limit"
        | "retain_expiry_interval" => only_if(directive.limit()?.is_none(), NO_SETTING),
        "max_keepalive" => only_if(matches!(directive.number()?, 0 | 65_535), NO_SETTING),
        "accept_protocol_versions" => {
            let accepts = |version| directive.value.split([',', ' ', '\t']).any(|it| it == version);
            only_if(accepts("4") && accepts("5"), "each listener takes MQTT 3.1.1 and 5")
        }
        "socket_domain" => only_if(word == "ipv4", "a listener's address decides that"),
        "start_type" => only_if(word == "automatic", "a bridge is always connected"),
        "tls_version" | "bridge_tls_version" => {
            only_if(matches!(word, "tlsv1.1" | "tlsv1.2"), "`tls` takes TLS 1.2 as well as 1.3")
        }

        "bind_interface" => Err("a listener takes an address, not an interface".into()),
        "bridge_bind_address" | "clientid_prefixes" | "enable_proxy_protocol" => {
            Err(NO_SETTING.into())
        }
        "bridge_ciphers" | "bridge_ciphers_tls1.3" | "ciphers" | "ciphers_tls1.3" => {
            Err("`tls` has fixed ciphers".into())
        }
        "bridge_identity" | "bridge_psk" | "psk_hint" => {
            Err("`tls` takes certificates, not pre-shared keys".into())
        }
        "crlfile" => Err("there are no revocation lists".into()),
        "mount_point" => {
            Err("there is none; `scopes` keeps clients apart and maps their topics".into())
        }
        "auth_plugin" | "global_plugin" | "plugin" | "plugin_use" => {
            Err("Mosquitto's plug-ins do not load here".into())
        }

        // These act only through one of those above.
        "psk_file" => harmless("`tls` takes certificates, not pre-shared keys"),
        "auth_plugin_deny_special_chars" | "plugin_load" => harmless("it is for a plug-in"),
        _ if begins(&["auth_opt_", "plugin_opt_"]) => harmless("it is for a plug-in"),

        "autosave_interval" | "autosave_on_changes" => {
            harmless("what is acknowledged is synced; `disk.sync` relaxes that")
        }
        "connection_messages" => harmless("`log.level = \"info\"`, the default, logs connections"),
        "include_dir" => harmless("Mosquitto does not follow one in an included file either"),
        "log_dest" | "log_facility" | "log_timestamp" | "log_timestamp_format" | "log_type" => {
            harmless("the log goes to stderr; see `log.level` and `log.format`")
        }
        "persistence_file" => harmless("the store names its own file"),
        "pid_file" | "user" => {
            harmless("that is the service manager's job; the generated crate has a unit")
        }
        "set_tcp_nodelay" => harmless("it is always on"),
        "websockets_origin" => harmless("no page may connect until `websocket.origins` lists it"),
        _ if is_in(HARMLESS, name) => harmless(NO_SETTING),
        _ => Err("it is not known, so it may restrict anything".into()),
    }
}
