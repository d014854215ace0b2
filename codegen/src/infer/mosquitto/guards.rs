//! The password files and ACL files of the listeners.

use std::collections::BTreeMap;

use super::conf::Directive;
use super::dynamic_security::{Audience, Converted};
use super::go_auth::Conversion;
use super::listener::Listener;
use super::plugins::{Guard, Plugins};
use super::secrets::Secrets;
use super::settings::Keys;
use crate::infer::needs::{Needs, Place};

/// The files that plug-ins' users and rights become.
pub(super) struct Guards<'d> {
    /// For each `dynamic-security.json`, their path without the endings.
    stems: BTreeMap<&'d str, String>,
    go_auth: Vec<(Guard<'d>, Keys<'d>)>,
}

impl<'d> Guards<'d> {
    /// Converts what `listeners` have of plug-ins, and lists the guards that they lose.
    pub fn convert(
        listeners: &[Listener<'d>],
        plugins: &Plugins<'d>,
        secrets: &mut Secrets,
        needs: &mut Needs,
    ) -> Self {
        let (mut stems, mut go_auth) = (BTreeMap::new(), Vec::<(Guard, _)>::new());
        for listener in listeners {
            let in_force = Vec::from_iter(listener.users().into_iter().chain(listener.rights()));
            for other in listener.guards().filter(|it| !in_force.iter().any(|own| own.is_like(*it)))
            {
                let why =
                    "a listener has one source of users and one of rights, and another is first";
                needs.omit(&other.file().place, why);
            }
            for guard in in_force {
                if let Guard::GoAuth(backends) = guard
                    && let Some(plugin) = plugins.owner_of(backends)
                    && !go_auth.iter().any(|(done, _)| done.is_like(guard))
                {
                    let stem = numbered("go-auth", go_auth.len() + 1);
                    let guards_all =
                        listeners.iter().all(|it| it.users().is_some_and(|it| it.is_like(guard)));
                    let conversion =
                        Conversion { plugin, backends, stem, guards_all, secrets, needs };
                    go_auth.push((guard, conversion.run()));
                }
                let Guard::DynamicSecurity(file) = guard else { continue };
                let number = stems.len() + 1;
                stems.entry(file.value.as_str()).or_insert_with(|| {
                    let stem = numbered("dynamic-security", number);
                    let directory = &plugins.directories[file.value.as_str()];
                    keep(
                        directory.convert(audience(guard, listeners)),
                        file,
                        &stem,
                        secrets,
                        needs,
                    );
                    secrets.path(&stem)
                });
            }
        }
        Self { stems, go_auth }
    }

    /// The `password-file` and the `acl-file` of a listener.
    pub fn keys(&self, listener: &Listener<'d>) -> Keys<'d> {
        let mut keys = Keys::default();
        for (key, guard, ending) in
            [("password-file", listener.users(), "passwd"), ("acl-file", listener.rights(), "acl")]
        {
            match guard {
                Some(Guard::DynamicSecurity(file)) => {
                    keys.add(key, format!("{}.{ending}", self.stems[file.value.as_str()]), file);
                }
                Some(guard @ Guard::GoAuth(backends)) => {
                    let own = self.go_auth.iter().find(|(it, _)| it.is_like(guard));
                    let file = own.and_then(|(_, files)| files.get(key));
                    file.into_iter().for_each(|it| keys.add(key, it.value.clone(), backends));
                }
                _ => keys.copy(key, guard.map(Guard::file)),
            }
        }
        keys
    }
}

fn numbered(stem: &str, number: usize) -> String {
    if number == 1 { stem.to_owned() } else { format!("{stem}-{number}") }
}

fn audience(guard: Guard, listeners: &[Listener]) -> Audience {
    let is_it = |own: Option<Guard>| own.is_some_and(|it| it.is_like(guard));
    let mut served = listeners.iter().filter(|it| is_it(it.rights()));
    Audience {
        has_anonymous: served.clone().any(Listener::allows_anonymous),
        has_other_users: served.any(|it| it.is_named_by_tls() || !is_it(it.users())),
    }
}

fn keep(
    converted: Converted,
    from: &Directive,
    stem: &str,
    secrets: &mut Secrets,
    needs: &mut Needs,
) {
    let Converted { passwords, acl, mut stricter, left_out } = converted;
    for (ending, contents) in [("passwd", passwords), ("acl", acl)] {
        stricter.extend(secrets.add(&format!("{stem}.{ending}"), contents).err());
    }
    stricter
        .push("`$CONTROL` has no commands here: edit the two files, and send SIGHUP".to_owned());
    needs.not_carried.extend(stricter.into_iter().map(|why| (from.place.clone(), why)));
    let Place { file, line, .. } = &from.place;
    needs.left_out.extend(left_out.iter().map(|it| format!("of the file at {file}:{line}, {it}")));
}
