//! Finding peers on the local network. Whoever answers must still prove that it knows the secret.

use std::net::{IpAddr, SocketAddr};
use std::pin::Pin;
use std::task::{self, Poll};

use futures_core::Stream;
use mdns_sd::{Error, ResolvedService, ServiceDaemon, ServiceEvent, ServiceInfo};

use crate::features::common::links::Discovery;
use crate::host::net::dial::Remote;

const SERVICE: &str = "_brokersmith._tcp.local.";
const MAX_ADDRESSES: usize = 8;

pub(super) struct Mdns {
    daemon: ServiceDaemon,
    events: Pin<Box<dyn Stream<Item = ServiceEvent>>>,
    bus: String,
    /// A peer that listens with TLS dials with it, whatever an announcement says.
    is_tls: bool,
    found: Vec<(String, Remote)>,
}

impl Mdns {
    pub fn start(
        bus: &str,
        name: &str,
        (endpoint, is_tls): (SocketAddr, bool),
    ) -> Result<Self, Error> {
        let (host, text) = (format!("{name}.local."), [("bus", bus)]);
        let own = |ip: &str| ServiceInfo::new(SERVICE, name, &host, ip, endpoint.port(), &text[..]);
        let own = match endpoint.ip() {
            ip if ip.is_unspecified() => own("")?.enable_addr_auto(),
            ip => own(&ip.to_string())?,
        };
        let daemon = ServiceDaemon::new()?;
        daemon.register(own)?;
        let events = Box::pin(daemon.browse(SERVICE)?.into_stream());
        Ok(Self { daemon, events, bus: bus.to_owned(), is_tls, found: Vec::new() })
    }

    fn note(&mut self, service: &ResolvedService) {
        let name = service.fullname.split('.').next().unwrap_or_default();
        // A link-local address of IPv6 means nothing without its interface.
        let is_usable = |ip: &IpAddr| match ip {
            IpAddr::V4(ip) => !ip.is_loopback(),
            IpAddr::V6(ip) => !ip.is_loopback() && !ip.is_unicast_link_local(),
        };
        let addresses = service.addresses.iter().map(|it| it.to_ip_addr()).filter(is_usable);
        if service.txt_properties.get_property_val_str("bus") == Some(&self.bus) {
            self.found.extend(addresses.take(MAX_ADDRESSES).map(|ip| {
                let remote =
                    Remote { is_tls: self.is_tls, host: ip.to_string(), port: service.port };
                (name.to_owned(), remote)
            }));
        }
    }
}

impl Discovery for Mdns {
    fn next(&mut self, task: &mut task::Context<'_>) -> Option<(String, Remote)> {
        while let Poll::Ready(Some(event)) = self.events.as_mut().poll_next(task) {
            if let ServiceEvent::ServiceResolved(service) = event {
                self.note(&service);
            }
        }
        self.found.pop()
    }
}

/// The daemon withdraws the announcement as it stops.
impl Drop for Mdns {
    fn drop(&mut self) {
        _ = self.daemon.shutdown();
    }
}
