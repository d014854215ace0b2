//! Certificates as guides have people make them, with the command `openssl`.

use std::fs;
use std::process::Command;

use brokersmith_tests::certificates::Credentials;
use brokersmith_tests::{Process, installed};
use tempfile::TempDir;

const NEW_KEY: &str = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";

/// A folder with an authority.
pub struct Recipes {
    folder: TempDir,
    pub ca: String,
}

impl Recipes {
    /// Nothing, unless OpenSSL and Mosquitto are installed.
    pub fn new() -> Option<Self> {
        ["openssl", "mosquitto", "mosquitto_pub"].into_iter().all(installed).then_some(())?;
        let mut recipes = Self { folder: TempDir::new().unwrap(), ca: String::new() };
        recipes.ca = recipes.path("ca.crt");
        recipes.openssl(&format!("req -x509 {NEW_KEY} -subj /CN=CA -keyout ca.key -out ca.crt"));
        Some(recipes)
    }

    pub fn path(&self, name: &str) -> String {
        self.folder.path().join(name).display().to_string()
    }

    /// Runs it in the folder, and gives what it prints.
    #[track_caller]
    pub fn openssl(&self, arguments: &str) -> String {
        let mut command = Command::new("openssl");
        let outcome = Process::run(command.current_dir(&self.folder).args(arguments.split(' ')));
        assert_eq!(outcome.status, Some(0), "{arguments}: {}", outcome.stderr);
        outcome.stdout
    }

    /// As in Mosquitto's manual, with a name in the subject alone. It is X.509 version 1 up to
    /// OpenSSL 3.1, and from then on with `-x509v1`.
    pub fn version_1(&self, name: &str) -> Credentials {
        let has_flag =
            Process::run(Command::new("openssl").args(["req", "-help"])).stderr.contains("-x509v1");
        let files = format!("-subj /CN={name} -keyout {name}.key");
        if has_flag {
            self.openssl(&format!(
                "req -x509v1 -config /dev/null {NEW_KEY} {files} -CA ca.crt -CAkey ca.key -out {name}.crt"
            ));
            return self.credentials(name);
        }
        self.signed(name, &format!("/CN={name}"), "")
    }

    /// With the `extensions`, as a configuration file has them.
    pub fn signed(&self, name: &str, subject: &str, extensions: &str) -> Credentials {
        let files = format!("-keyout {name}.key -out {name}.csr");
        self.openssl(&format!("req -new -utf8 {NEW_KEY} -subj {subject} {files}"));
        fs::write(self.path("extensions"), extensions).unwrap();
        let more = if extensions.is_empty() { "" } else { " -extfile extensions" };
        self.openssl(&format!(
            "x509 -req -in {name}.csr -CA ca.crt -CAkey ca.key -CAcreateserial -out {name}.crt{more}"
        ));
        self.credentials(name)
    }

    /// As in `docs/tls.md`.
    pub fn self_signed(&self, name: &str) -> Credentials {
        self.openssl(&format!(
            "req -x509 {NEW_KEY} -subj /CN={name} -addext subjectAltName=DNS:localhost -keyout {name}.key -out {name}.crt"
        ));
        self.credentials(name)
    }

    /// The authority's list of version 1, which `openssl ca` writes unless it has a `crlnumber`.
    pub fn old_revocation_list(&self, revoked: &Credentials) -> String {
        fs::write(self.path("index"), "").unwrap();
        let config =
            "[ca]\ndefault_ca=a\n[a]\ndatabase=index\ndefault_md=sha256\ndefault_crl_days=1\n";
        fs::write(self.path("config"), config).unwrap();
        let ca = "ca -config config -cert ca.crt -keyfile ca.key";
        self.openssl(&format!("{ca} -revoke {}", revoked.cert));
        self.openssl(&format!("{ca} -gencrl -out crl.pem"));
        self.path("crl.pem")
    }

    fn credentials(&self, name: &str) -> Credentials {
        let [cert, key] = ["crt", "key"].map(|it| self.path(&format!("{name}.{it}")));
        Credentials { cert, key }
    }
}
