//! Carries a `mosquitto.conf` over, and fails closed. Each directive becomes a feature or a
//! setting, is what the product does anyway, or is listed with the reason why not. If one of those
//! restricts, or is not known, the listeners or the bridge that it applies to are left out.

mod bridge;
mod bridges;
mod conf;
mod differences;
mod directives;
mod dynamic_security;
mod files;
mod general;
mod go_auth;
mod guards;
mod listener;
mod listeners;
mod plugins;
mod secrets;
mod sections;
mod settings;

use std::path::Path;

use anyhow::Result;

use self::bridges::Bridges;
use self::directives::{Loss, Reach};
use self::general::General;
use self::guards::Guards;
use self::listener::Listener;
use self::plugins::Plugins;
pub(super) use self::secrets::Secrets;
use self::sections::Sections;
use super::needs::Needs;

/// Finds what the product `name` needs to stand in for the configuration in `file`.
pub(super) fn carry_over(
    file: &Path,
    name: &str,
    secrets: &mut Secrets,
    needs: &mut Needs,
) -> Result<()> {
    let all = conf::read(file)?;
    let (mut general, mut plugins) = (General::new(&all), Plugins::new(&all));
    let (mut sections, mut bridges) = (Sections::new(), Bridges::default());
    for directive in &all {
        let carried = match Reach::of(directive) {
            Reach::Broker => match directive.name() {
                "per_listener_settings" => sections.set_per_listener(directive),
                // It acts only through `plugin_use`.
                "plugin_load" => Ok(()),
                _ if directive.option().is_some() => plugins.take_option(directive),
                _ => general.take(directive, needs),
            },
            Reach::Listeners | Reach::Security | Reach::Listener => {
                sections.take(directive, &mut plugins)
            }
            Reach::Bridge => bridges.take(directive),
        };
        if let Err(Loss { why, restricts }) = carried {
            needs.omit(&directive.place, why);
            if restricts && !bridges.close(directive) {
                sections.close(directive);
            }
        }
    }

    let all_listeners = sections.listeners();
    let kept = listeners::choose(&all_listeners, needs);
    // Whoever adds a listener to a product that has none should find the guards in place.
    let secured = if kept.is_empty() { &all_listeners } else { &kept };
    let guards = Guards::convert(secured, &plugins, secrets, needs);
    let has_qos = secured.iter().any(Listener::has_qos) || bridges.has_any();
    if kept.is_empty() {
        listeners::only_secure(secured, &guards, needs);
    } else {
        listeners::open(&kept, &guards, has_qos, needs);
    }
    bridges.finish(secrets, needs);

    general.finish(has_qos, needs);
    general.persist(name, needs);
    if let Some(store) = plugins.store() {
        needs.feature("disk", store.place.to_string());
        needs.omit(&store.place, "`disk` takes its place, and begins empty");
    }
    files::review(needs);
    differences::list(&kept, needs);
    Ok(())
}
