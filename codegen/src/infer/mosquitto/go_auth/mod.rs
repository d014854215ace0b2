//! `mosquitto-go-auth`, with its back ends `files`, `http` and `jwt`.
//!
//! There a client may do what any back end allows. So leaving one out only takes rights away, as long
//! as the others' clients are held to an ACL file, if only an empty one.

mod files;

use super::conf::Directive;
use super::plugins::Plugin;
use super::secrets::Secrets;
use super::settings::{Keys, try_set};
use crate::infer::needs::Needs;

/// The options that are read here. Any other only tunes the plug-in, or is another back end's.
const READ: &str = "backends files_acl_path files_password_path files_register hasher \
    hasher_salt_encoding http_getuser_uri http_host http_params_mode http_port http_register \
    http_response_mode http_timeout http_with_tls jwt_acl_path jwt_mode jwt_register jwt_secret \
    jwt_userfield";

pub(super) fn reads(option: &Directive) -> bool {
    READ.split(' ').any(|key| option.option() == Some(key))
}

/// The option that lists its back ends, if it can be carried over.
pub(super) fn backends<'d>(plugin: &Plugin<'d>) -> Result<&'d Directive, String> {
    if plugin.has("check_prefix", "true") {
        return Err("with `auth_opt_check_prefix`, a user's name picks the back end".to_owned());
    }
    plugin.option("backends")
}

/// One instance of the plug-in, on its way into a product.
pub(super) struct Conversion<'a, 'd, 'm> {
    pub plugin: &'a Plugin<'d>,
    pub backends: &'d Directive,
    /// The name of its files, without their endings.
    pub stem: String,
    /// A token or a service lets clients in on every listener, so all must have had it.
    pub guards_all: bool,
    pub secrets: &'a mut Secrets,
    pub needs: &'a mut Needs<'m>,
}

impl<'d> Conversion<'_, 'd, '_> {
    /// Gives the `password-file` and the `acl-file` of its listeners.
    pub fn run(mut self) -> Keys<'d> {
        let names = Vec::from_iter(self.backends.value.split(',').map(str::trim));
        for name in &names {
            let carried = match *name {
                "files" => Ok(()),
                "http" | "jwt" if !self.checks(name, "user") => Err("it judges no logins".into()),
                "http" | "jwt" if !self.guards_all => {
                    Err("it would let clients in on the other listeners too".into())
                }
                "http" => self.http(),
                "jwt" => self.jwt(),
                _ => Err("only `files`, `http` and `jwt` are".into()),
            };
            if let Err(why) = carried {
                let why = format!("its back end {name:?} is not carried over: {why}");
                self.needs.omit(&self.backends.place, why);
            }
        }

        let mut keys = Keys::default();
        let file = |this: &Self, name: &str, check, key| {
            let is_used = names.contains(&name) && this.checks(name, check);
            this.plugin.option(key).ok().filter(|_| is_used)
        };
        // Without a file of users, a name that a client only claims would be passed over.
        let has_text_salts = self.plugin.has("hasher_salt_encoding", "utf-8");
        let users = file(&self, "files", "user", "files_password_path");
        let users = self.convert(users, |text| files::passwords(text, has_text_salts));
        keys.add("password-file", self.keep("passwd", users), self.backends);

        let acl = file(&self, "files", "acl", "files_acl_path");
        let acl = acl.or_else(|| file(&self, "jwt", "acl", "jwt_acl_path"));
        if acl.is_some() || names != ["files"] {
            let rights = self.convert(acl, files::rights);
            keys.add("acl-file", self.keep("acl", rights), self.backends);
        }
        keys
    }

    /// Whether a back end is asked about each `user`, or about each `acl`.
    fn checks(&self, backend: &str, check: &str) -> bool {
        let registered = self.plugin.option(&format!("{backend}_register")).ok();
        registered.is_none_or(|it| it.value.split(',').any(|it| it.trim() == check))
    }

    fn http(&mut self) -> Result<(), String> {
        let plugin = self.plugin;
        // In these modes a refusal has the status 200.
        if plugin.has("http_response_mode", "text") || plugin.has("http_response_mode", "json") {
            return Err("`http-auth` goes by the status of an answer".into());
        } else if plugin.has("http_params_mode", "form") {
            return Err("`http-auth` posts JSON".into());
        }
        let (host, path) = (plugin.option("http_host")?, plugin.option("http_getuser_uri")?);
        let port =
            plugin.option("http_port").map(|it| format!(":{}", it.value)).unwrap_or_default();
        let is_tls = plugin.has("http_with_tls", "true");
        let url =
            format!("http{}://{}{port}{}", if is_tls { "s" } else { "" }, host.value, path.value);
        try_set(self.needs, "http-auth.url", url, &host.place)?;
        if is_tls {
            self.needs.feature("tls", "the login service has it");
        }
        if let Ok(seconds) = plugin.option("http_timeout")
            && let Err(why) = try_set(
                self.needs,
                "http-auth.timeout",
                format!("{}s", seconds.value),
                &seconds.place,
            )
        {
            self.needs.omit(&seconds.place, why);
        }
        self.needs.to_do.push(
            "Have the login service read `user` and `client` for `username` and `clientid`, and \
             answer with the lists `read` and `write`: it is not asked about each message."
                .to_owned(),
        );
        Ok(())
    }

    fn jwt(&mut self) -> Result<(), String> {
        let secret = self.plugin.option("jwt_secret")?;
        if self.plugin.has("jwt_userfield", "Username") {
            return Err("`jwt` takes the user from the claim `sub`".into());
        } else if secret.value.len() < 32 {
            return Err("its secret has fewer than the 32 bytes that `jwt` asks for".into());
        }
        let path = self.keep("secret", format!("{}\n", secret.value));
        self.needs.feature("jwt", secret.place.to_string());
        self.needs.to_do.push(
            "Have clients give their token, with an `exp`, as the password and not as the user name."
                .to_owned(),
        );
        if !self.plugin.has("jwt_mode", "files") {
            return Err(format!(
                "it also asks whether a token's user exists. To let every valid token in, set \
                 `jwt.secret-file` to {path:?}"
            ));
        }
        try_set(self.needs, "jwt.secret-file", path, &secret.place)
    }

    /// The text that `file` becomes, which is empty if there is none or it cannot be read.
    fn convert(
        &mut self,
        file: Option<&Directive>,
        convert: impl FnOnce(&str) -> files::Converted,
    ) -> String {
        let Some(file) = file else { return String::new() };
        let converted =
            crate::input::commented(file.value.as_ref()).map(|it| convert(it.as_written()));
        let files::Converted { text, losses } = converted.unwrap_or_else(|error| {
            files::Converted { text: String::new(), losses: vec![format!("{error:#}")] }
        });
        losses.into_iter().for_each(|why| self.needs.omit(&file.place, why));
        text
    }

    /// Has one of its files written, and gives the path.
    fn keep(&mut self, ending: &str, contents: String) -> String {
        let name = format!("{}.{ending}", self.stem);
        if let Err(why) = self.secrets.add(&name, contents) {
            self.needs.omit(&self.backends.place, why);
        }
        self.secrets.path(&name)
    }
}
