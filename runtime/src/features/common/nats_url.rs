//! The syntax of `nats.url`, which the generator checks too.

/// Judges the servers of `nats.url`. The error does not quote the text, in case that holds a password.
pub fn check_nats_url(text: &str) -> Result<(), String> {
    let is_server = |url: &str| {
        let (scheme, rest) = url.trim().split_once("://").unwrap_or(("nats", url.trim()));
        let is_of_host = |c: char| c.is_ascii_alphanumeric() || ".-_:[]".contains(c);
        matches!(scheme, "nats" | "tls")
            && !rest.is_empty()
            && rest.trim_end_matches('/').chars().all(is_of_host)
    };
    if text.contains('@') {
        Err("expected no user or password here; they go in `nats.user` and `nats.password-file`"
            .into())
    } else if text.split(',').all(is_server) {
        Ok(())
    } else {
        Err("expected `nats://HOST:PORT` or `tls://HOST:PORT`, or several between commas".into())
    }
}
