//! The dialling end.

use std::net::IpAddr;
use std::sync::atomic::{AtomicBool, Ordering};

use openssl::error::ErrorStack;
use openssl::ssl::{Ssl, SslContext, SslMethod, SslVerifyMode};
use openssl::x509::X509VerifyResult;
use openssl::x509::verify::X509CheckFlags;
use openssl_sys::{X509_V_ERR_HOSTNAME_MISMATCH, X509_V_ERR_IP_ADDRESS_MISMATCH};
use tokio::net::TcpStream;

use super::context::{self, cannot};
use super::psk;
use super::stream::Stream;
use crate::features::tls::backend::Handshake;
use crate::features::tls::client::{Client, Connector};
use crate::types::refusal::StartError;

pub(super) struct Dialler {
    context: SslContext,
    host: String,
    verifies_name: bool,
}

impl Dialler {
    pub fn new(client: &Client<'_>) -> Result<Self, StartError> {
        let options = &client.options;
        let mut context = SslContext::builder(SslMethod::tls_client()).map_err(cannot)?;
        // With a pre-shared key no authority is trusted, so no certificate can stand in for it.
        context.set_verify(SslVerifyMode::PEER);
        if let Some(authorities) = &client.authorities {
            context::set_protocol(&mut context, options, "DEFAULT:!eNULL")?;
            context::trust(&mut context, authorities)?;
        } else {
            context::set_protocol(&mut context, options, "aPSK:!eNULL")?;
            psk::offer(&mut context, options)?;
        }
        client.certificate.iter().try_for_each(|own| context::show(&mut context, own))?;
        if !options.alpn.is_empty() {
            context.set_alpn_protos(&context::alpn(options).concat()).map_err(cannot)?;
        }
        let host = client.host.to_str().trim_end_matches('.').to_owned();
        Ok(Self { context: context.build(), host, verifies_name: client.verifies_name })
    }

    fn begin(&self) -> Result<Ssl, ErrorStack> {
        let (mut ssl, address) = (Ssl::new(&self.context)?, self.host.parse::<IpAddr>().ok());
        ssl.set_connect_state();
        if address.is_none() {
            ssl.set_hostname(&self.host)?;
        }
        if self.verifies_name {
            ssl.param_mut().set_hostflags(X509CheckFlags::NO_PARTIAL_WILDCARDS);
            ssl.param_mut().set_host(&self.host)?;
            address.into_iter().try_for_each(|address| also_by_address(&mut ssl, address))?;
        }
        Ok(ssl)
    }
}

impl Connector for Dialler {
    fn connect(&self, socket: TcpStream) -> Handshake {
        Box::pin(Stream::after_handshake(self.begin(), socket))
    }
}

/// Certificates for Mosquitto often have an IP address as their common name. So OpenSSL looks for
/// it both as a name and as an address, and one of the two may fail.
fn also_by_address(ssl: &mut Ssl, address: IpAddr) -> Result<(), ErrorStack> {
    ssl.param_mut().set_hostflags(X509CheckFlags::NO_WILDCARDS);
    ssl.param_mut().set_ip(address)?;
    let has_failed_once = AtomicBool::new(false);
    ssl.set_verify_callback(SslVerifyMode::PEER, move |is_right, store| {
        let mismatches = [X509_V_ERR_HOSTNAME_MISMATCH, X509_V_ERR_IP_ADDRESS_MISMATCH];
        let is_excused = !is_right
            && mismatches.contains(&store.error().as_raw())
            && !has_failed_once.swap(true, Ordering::Relaxed);
        if is_excused {
            store.set_error(X509VerifyResult::OK);
        }
        is_right || is_excused
    });
    Ok(())
}
