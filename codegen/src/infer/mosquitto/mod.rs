//! Carries a `mosquitto.conf` over, and fails closed. Each directive becomes a feature or a
//! setting, is what the product does anyway, or is listed with the reason why not. If one of those
//! restricts, or is not known, the listeners or the bridge that it applies to are left out.

mod bridges;
mod conf;
mod directives;
mod general;
mod listener;
mod listeners;
mod sections;
mod settings;

use std::path::Path;

use anyhow::Result;

use self::bridges::Bridges;
use self::directives::{Loss, Reach};
use self::general::General;
use self::listener::Listener;
use self::sections::Sections;
use super::needs::Needs;

pub(super) fn carry_over(file: &Path, needs: &mut Needs) -> Result<()> {
    let all = conf::read(file)?;
    let mut general = General::new(&all);
    let (mut sections, mut bridges) = (Sections::new(), Bridges::default());
    for directive in &all {
        let carried = match Reach::of(directive) {
            Reach::Broker if directive.name() == "per_listener_settings" => {
                sections.set_per_listener(directive)
            }
            Reach::Broker => general.take(directive, needs),
            Reach::Security | Reach::Listener => sections.take(directive),
            Reach::Bridge => bridges.take(directive, needs),
        };
        if let Err(Loss { why, restricts }) = carried {
            needs.not_carried.push((directive.place.clone(), why));
            if restricts && !bridges.close(directive) {
                sections.close(directive);
            }
        }
    }
    let bridges = bridges.finish(needs);

    let all_listeners = sections.listeners();
    let kept = listeners::choose(&all_listeners, needs.has("bridge"), needs);
    // Whoever adds a listener to a product that has none should find the guards in place.
    let secured = if kept.is_empty() { &all_listeners } else { &kept };
    general.finish(secured.iter().any(Listener::has_qos) || needs.has("bridge"), needs);
    listeners::open(&kept, needs);
    listeners::secure(secured, needs);
    if needs.has("acl") {
        for (name, place) in bridges {
            let why = format!("nothing crosses until the ACL file gives `$bridge/{name}` rights");
            needs.not_carried.push((place.clone(), why));
        }
    }
    Ok(())
}
