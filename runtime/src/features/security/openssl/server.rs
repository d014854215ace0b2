//! The serving end.

use openssl::ssl::{
    AlpnError, NameType, SniError, Ssl, SslAcceptor, SslContext, SslContextBuilder, SslFiletype,
    SslMethod, SslOptions, SslSessionCacheMode, SslVerifyMode, select_next_proto,
};
use openssl::x509::store::X509Lookup;
use openssl::x509::verify::X509VerifyFlags;
use tokio::net::TcpStream;

use super::context::{self, cannot};
use super::stream::Stream;
use super::{faults, psk};
use crate::features::tls::backend::{Acceptor, Handshake};
use crate::features::tls::credentials::Credentials;
use crate::features::tls::server::Server;
use crate::types::refusal::StartError;

/// OpenSSL's own choice, as in Mosquitto. It has the CBC and RSA suites that small devices need.
const USUAL_CIPHERS: &str = "DEFAULT:!eNULL";
/// As many as `rustls` keeps.
const CACHED_SESSIONS: i32 = 256;

pub(super) fn acceptor(server: &Server<'_>) -> Result<SslContext, StartError> {
    let keys = psk::Keys::read(&server.options)?;
    let with = |own: Option<&Credentials>| -> Result<_, StartError> {
        let mut builder =
            SslAcceptor::mozilla_intermediate_v5(SslMethod::tls_server()).map_err(cannot)?;
        set_up(&mut builder, server, own)?;
        keys.iter().try_for_each(|keys| keys.serve(&mut builder))?;
        Ok(builder)
    };
    let mut first = with(server.certificates.first())?;
    let others =
        server.certificates.iter().skip(1).map(|own| Ok(with(Some(own))?.build().into_context()));
    let (others, names) = (others.collect::<Result<Vec<_>, StartError>>()?, server.names.clone());
    first.set_servername_callback(move |ssl, _| {
        match names.choose(ssl.servername(NameType::HOST_NAME)).checked_sub(1) {
            Some(place) => ssl.set_ssl_context(&others[place]).map_err(|_| SniError::ALERT_FATAL),
            None => Ok(()),
        }
    });
    Ok(first.build().into_context())
}

impl Acceptor for SslContext {
    fn accept(&self, socket: TcpStream) -> Handshake {
        let ssl = Ssl::new(self).map(|mut ssl| {
            ssl.set_accept_state();
            ssl
        });
        Box::pin(Stream::after_handshake(ssl, socket))
    }
}

fn set_up(
    context: &mut SslContextBuilder,
    server: &Server<'_>,
    own: Option<&Credentials>,
) -> Result<(), StartError> {
    context::set_protocol(context, &server.options, USUAL_CIPHERS)?;
    context.set_options(SslOptions::CIPHER_SERVER_PREFERENCE);
    own.into_iter().try_for_each(|own| context::show(context, own))?;
    verify_clients(context, server)?;

    context.set_session_cache_size(CACHED_SESSIONS);
    if server.authorities.is_some() || !server.options.psk_file.is_empty() {
        // A resumed session is not verified again, and so would outlast its certificate.
        context.set_session_cache_mode(SslSessionCacheMode::OFF);
        context.set_options(SslOptions::NO_TICKET);
        context.set_num_tickets(0).map_err(cannot)?;
    }

    let served = context::alpn(&server.options);
    if !served.is_empty() {
        context.set_alpn_select_callback(move |_, offered| {
            // The answer must borrow from the offer, so it is found there again.
            let chosen = served.iter().find_map(|name| select_next_proto(name, offered));
            let in_offer = |name: &[u8]| offered.windows(name.len()).find(|it| *it == name);
            chosen.and_then(in_offer).ok_or(AlpnError::ALERT_FATAL)
        });
    }
    Ok(())
}

fn verify_clients(context: &mut SslContextBuilder, server: &Server<'_>) -> Result<(), StartError> {
    let Some(authorities) = &server.authorities else { return Ok(()) };
    for authority in context::trust(context, authorities)? {
        context.add_client_ca(&authority).map_err(cannot)?;
    }
    let mut mode = SslVerifyMode::PEER;
    mode.set(SslVerifyMode::FAIL_IF_NO_PEER_CERT, server.requires_certificate);
    context.set_verify(mode);
    context.set_session_id_context(b"brokersmith").map_err(cannot)?;

    if let Some(file) = &server.revocation_lists {
        let store = context.cert_store_mut();
        let lookup = store.add_lookup(X509Lookup::file()).map_err(cannot)?;
        lookup.load_crl_file(&file.path, SslFiletype::PEM).map_err(|error| {
            let why = faults::reason(&error);
            StartError(format!("{}: OpenSSL cannot read a revocation list: {why}", file.path))
        })?;
        store.set_flags(X509VerifyFlags::CRL_CHECK).map_err(cannot)?;
    }
    Ok(())
}
