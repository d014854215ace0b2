//! What each directive of Mosquitto 2.0 and 2.1 applies to, and what is lost if it has no
//! counterpart.

use super::conf::Directive;

/// What a directive applies to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    /// The whole broker. So does any directive that is not known.
    Broker,
    /// All listeners.
    Listeners,
    /// All listeners, or under `per_listener_settings` only the one that it follows.
    Security,
    /// The `listener` that it follows.
    Listener,
    /// The `connection` that it follows.
    Bridge,
}

const OF_ALL_LISTENERS: &str = "clientid_prefixes global_plugin";

const OF_SECURITY: &str = "acl_file allow_anonymous allow_zero_length_clientid auto_id_prefix \
    password_file plugin psk_file";

const OF_LISTENERS: &str = "accept_protocol_versions bind_address bind_interface cafile capath \
    certfile ciphers ciphers_tls1.3 crlfile dhparamfile disable_client_cert_date_checks \
    enable_proxy_protocol http_dir keyfile listener listener_allow_anonymous \
    listener_auto_id_prefix max_connections max_qos max_topic_alias max_topic_alias_broker \
    mount_point plugin_use port protocol proxy_protocol_v2_require_tls psk_hint \
    require_certificate socket_domain tls_engine tls_engine_kpass_sha1 tls_keyform tls_version \
    use_identity_as_username use_subject_as_username use_username_as_clientid websockets_origin";

const OF_BRIDGES: &str = "address bridge_alpn bridge_attempt_unsubscribe bridge_bind_address \
    bridge_cafile bridge_capath bridge_certfile bridge_ciphers bridge_ciphers_tls1.3 \
    bridge_identity bridge_insecure bridge_keyfile bridge_max_packet_size bridge_max_topic_alias \
    bridge_outgoing_retain bridge_protocol_version bridge_psk bridge_receive_maximum \
    bridge_reload_type bridge_require_ocsp bridge_session_expiry_interval bridge_tcp_keepalive \
    bridge_tcp_user_timeout bridge_tls_use_os_certs bridge_tls_version cleansession connection \
    idle_timeout keepalive_interval local_cleansession local_clientid local_password \
    local_username notification_topic notifications notifications_local_only remote_clientid \
    remote_password remote_username restart_timeout round_robin start_type threshold topic \
    try_private";

/// No client can do more for want of these.
const HARMLESS: &str = "allow_duplicate_messages auth_plugin_deny_special_chars auto_id_prefix \
    bridge_max_topic_alias bridge_receive_maximum bridge_reload_type bridge_tcp_keepalive \
    bridge_tcp_user_timeout dhparamfile enable_control_api http_dir idle_timeout \
    listener_auto_id_prefix packet_buffer_size retry_interval threshold tls_engine \
    tls_engine_kpass_sha1 tls_keyform websockets_headers_size websockets_log_level";

fn is_in(names: &str, name: &str) -> bool {
    names.split(' ').any(|it| it == name)
}

impl Reach {
    pub fn of(directive: &Directive) -> Self {
        [
            (OF_ALL_LISTENERS, Self::Listeners),
            (OF_SECURITY, Self::Security),
            (OF_LISTENERS, Self::Listener),
            (OF_BRIDGES, Self::Bridge),
        ]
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
    let listed_if = |is_lost: bool, why: &str| if is_lost { harmless(why) } else { Ok(()) };
    match directive.name() {
        "bridge_require_ocsp" | "proxy_protocol_v2_require_tls" if !directive.switch()? => Ok(()),
        "bridge_bind_address" | "bridge_require_ocsp" | "proxy_protocol_v2_require_tls" => {
            Err(NO_SETTING.into())
        }
        "start_type" => match directive.first_word() {
            "automatic" => Ok(()),
            "lazy" | "once" => harmless("a bridge is always connected"),
            _ => Err("Mosquitto starts no such bridge".into()),
        },

        "bridge_attempt_unsubscribe"
        | "disable_client_cert_date_checks"
        | "queue_qos0_messages"
        | "upgrade_outgoing_qos" => listed_if(directive.switch()?, NO_SETTING),
        "bridge_max_packet_size" => listed_if(
            directive.limit()?.is_some(),
            "a bridge drops an event only if the other broker refuses it",
        ),
        "check_retain_source" => listed_if(
            directive.switch()?,
            "a retained message stays when its publisher loses the right to write it",
        ),
        "connection_messages" => listed_if(
            !directive.switch()?,
            "`log.level = \"warn\"` leaves connections out of the log",
        ),
        "log_timestamp" => listed_if(!directive.switch()?, "see `log.format`"),
        "max_inflight_bytes" => listed_if(
            directive.limit()?.is_some(),
            "`qos.max-in-flight` counts messages, and `mqtt.send-buffer` unsent bytes",
        ),
        "retain_expiry_interval" => listed_if(
            directive.limit()?.is_some(),
            "a retained message that has expired is never sent",
        ),
        "set_tcp_nodelay" => listed_if(!directive.switch()?, "it is always on"),

        "include_dir" => harmless("Mosquitto does not follow one in an included file either"),
        "local_clientid" | "local_password" | "local_username" => {
            harmless("here a bridge is the client `$bridge/NAME`, and needs no login")
        }
        "log_dest" if directive.first_word() == "stderr" => Ok(()),
        "log_dest" | "log_facility" => harmless("the log goes to stderr, and so to the journal"),
        "log_timestamp_format" => harmless("see `log.format`"),
        "pid_file" | "user" => harmless("that is the service manager's job"),
        name if is_in(HARMLESS, name) => harmless(NO_SETTING),
        _ => Err("it is not known, so it may restrict anything".into()),
    }
}
