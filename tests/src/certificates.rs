//! A certificate authority for one test, whose files last as long as it does.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rcgen::{
    BasicConstraints, CertificateParams, CertificateRevocationListParams, CertifiedIssuer,
    DistinguishedName, DnType, IsCa, KeyIdMethod, KeyPair, RevokedCertParams,
};
use rustls::crypto::ring;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore, ServerConfig, SupportedProtocolVersion};
use tempfile::TempDir;

/// Signs the certificates of brokers and of clients.
pub struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    /// The certificates between one that it signs and the root, in PEM.
    chain: String,
    folder: TempDir,
    /// The path of its own certificate.
    pub ca: String,
    /// A broker's certificate, for `localhost` and `127.0.0.1`.
    pub server: Credentials,
}

/// A certificate and its key.
#[derive(Clone, Debug, Default)]
pub struct Credentials {
    /// The path of the certificate, which any intermediate ones follow.
    pub cert: String,
    /// The path of the key.
    pub key: String,
}

impl Credentials {
    fn read(&self) -> (Vec<CertificateDer<'static>>, PrivateKeyDer<'static>) {
        let chain = CertificateDer::pem_file_iter(&self.cert).expect("a file").flatten().collect();
        (chain, PrivateKeyDer::from_pem_file(&self.key).expect("a key"))
    }
}

impl Authority {
    /// A root that nobody else trusts.
    #[expect(clippy::new_without_default, reason = "no two are alike")]
    pub fn new() -> Self {
        let issuer = CertifiedIssuer::self_signed(authority_params(), new_key());
        Self::of(issuer.expect("a certificate"), String::new())
    }

    /// An authority below this one.
    pub fn intermediate(&self) -> Self {
        let issuer = CertifiedIssuer::signed_by(authority_params(), new_key(), &self.issuer);
        let issuer = issuer.expect("a certificate");
        let chain = issuer.pem() + &self.chain;
        Self::of(issuer, chain)
    }

    fn of(issuer: CertifiedIssuer<'static, KeyPair>, chain: String) -> Self {
        let folder = TempDir::new().expect("a temporary folder");
        let (ca, server) = Default::default();
        let mut authority = Self { issuer, chain, folder, ca, server };
        authority.ca = authority.write(authority.issuer.pem());
        authority.server = authority.sign(&params(Some("broker"), &["localhost", "127.0.0.1"]));
        authority
    }

    /// `--tls.cert` and `--tls.key`, for its [`server`](Self::server).
    pub fn server_flags(&self) -> [String; 2] {
        [format!("--tls.cert={}", self.server.cert), format!("--tls.key={}", self.server.key)]
    }

    /// `--tls.client-ca`, for the clients that it signs.
    pub fn client_ca_flag(&self) -> String {
        format!("--tls.client-ca={}", self.ca)
    }

    /// A client's certificate.
    pub fn client(&self, common_name: &str) -> Credentials {
        self.sign(&params(Some(common_name), &[]))
    }

    /// Clients' certificates, with the serial numbers 1, 2 and so on.
    pub fn numbered_clients<const N: usize>(&self) -> [Credentials; N] {
        std::array::from_fn(|place| {
            let mut params = params(Some(&format!("client {place}")), &[]);
            params.serial_number = Some((place as u64 + 1).into());
            self.sign(&params)
        })
    }

    /// In PEM, its list of these serial numbers, which is current until `year` begins.
    pub fn revocation_list(&self, revoked: &[u64], year: i32) -> String {
        let long_ago = rcgen::date_time_ymd(2000, 1, 1);
        let entry = |&number: &u64| RevokedCertParams {
            serial_number: number.into(),
            revocation_time: long_ago,
            reason_code: None,
            invalidity_date: None,
        };
        let list = CertificateRevocationListParams {
            this_update: long_ago,
            next_update: rcgen::date_time_ymd(year, 1, 1),
            crl_number: (next_number() as u64 + 1).into(),
            issuing_distribution_point: None,
            revoked_certs: revoked.iter().map(entry).collect(),
            key_identifier_method: KeyIdMethod::Sha256,
        };
        list.signed_by(&self.issuer).and_then(|list| list.pem()).expect("a list")
    }

    /// Any certificate, with a new key.
    pub fn sign(&self, params: &CertificateParams) -> Credentials {
        let key = new_key();
        let certificate = params.signed_by(&key, &self.issuer).expect("a certificate");
        let cert = self.write(certificate.pem() + &self.chain);
        Credentials { cert, key: self.write(key.serialize_pem()) }
    }

    /// Writes a new file beside its own, and gives the path.
    pub fn write(&self, content: impl AsRef<[u8]>) -> String {
        let path = self.folder.path().join(format!("{}.pem", next_number()));
        fs::write(&path, content).expect("a temporary file");
        path.into_os_string().into_string().expect("a path in UTF-8")
    }

    /// The settings of a server that shows its [`server`](Self::server) certificate.
    pub fn server_config(&self) -> Arc<ServerConfig> {
        #[allow(deprecated, reason = "tests need no post-quantum key exchange")]
        let builder = ServerConfig::builder_with_provider(ring::default_provider().into());
        let builder = builder.with_safe_default_protocol_versions().expect("versions that it has");
        let (chain, key) = self.server.read();
        Arc::new(builder.with_no_client_auth().with_single_cert(chain, key).expect("the key fits"))
    }

    /// The settings of a client that trusts it, and may show a certificate.
    pub fn client_config(&self, client: Option<&Credentials>) -> Arc<ClientConfig> {
        self.client_config_for(rustls::ALL_VERSIONS, client)
    }

    /// The same, for these versions of TLS alone.
    pub fn client_config_for(
        &self,
        versions: &[&'static SupportedProtocolVersion],
        client: Option<&Credentials>,
    ) -> Arc<ClientConfig> {
        let mut roots = RootCertStore::empty();
        roots.add(self.issuer.der().clone()).expect("a root");
        #[allow(deprecated, reason = "tests need no post-quantum key exchange")]
        let builder = ClientConfig::builder_with_provider(ring::default_provider().into());
        let builder = builder.with_protocol_versions(versions).expect("versions that it has");
        let builder = builder.with_root_certificates(roots);
        let Some((chain, key)) = client.map(Credentials::read) else {
            return Arc::new(builder.with_no_client_auth());
        };
        Arc::new(builder.with_client_auth_cert(chain, key).expect("the key fits"))
    }
}

/// What a certificate with these names says. The `hosts` are DNS names or IP addresses.
pub fn params(common_name: Option<&str>, hosts: &[&str]) -> CertificateParams {
    let hosts: Vec<_> = hosts.iter().map(|&host| host.to_owned()).collect();
    let mut params = CertificateParams::new(hosts).expect("names of hosts");
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::OrganizationName, "Tests");
    if let Some(name) = common_name {
        params.distinguished_name.push(DnType::CommonName, name);
    }
    params
}

fn authority_params() -> CertificateParams {
    let mut params = params(Some(&format!("authority {}", next_number())), &[]);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params
}

fn new_key() -> KeyPair {
    KeyPair::generate().expect("a key")
}

fn next_number() -> usize {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}
