//! Which of the page's commands a user may run, so that the page offers no others.
//!
//! The page could find out by trying, but each refusal would be counted and logged.

use crate::features::metrics;
use crate::plugin::Context;
use crate::types::ids::SessionId;
use crate::types::registry::Kind;

/// The commands of the page that need a right.
const RESTRICTED: &[&str] = &[
    "metrics.read",
    "console.clients",
    "client.disconnect",
    "auth.end-session",
    "auth.add-user",
    "user.list",
    "user.delete",
    "retained.list",
    "retained.delete",
    "refusals.list",
    "delivery.explain",
    "rule.list",
    "rule.try",
    "rule.put",
    "rule.delete",
    "scope.list",
    "scope.create",
    "scope.change",
    "scope.delete",
];

/// Those that the product has and `caller` may run.
pub(super) fn permitted_commands(caller: SessionId, cx: &Context<'_>) -> Vec<&'static str> {
    let is_provided = |name: &str| cx.registry().provides(Kind::Command, name);
    RESTRICTED.iter().copied().filter(|it| is_provided(it) && may_run(caller, it, cx)).collect()
}

/// Asks what the command's own feature would.
fn may_run(caller: SessionId, name: &str, cx: &Context<'_>) -> bool {
    let who = cx.session(caller).identity();
    let has_right = match name {
        "metrics.read" => metrics::may_read(caller, cx),
        "console.clients" => cx.may_see_clients(caller),
        #[cfg(feature = "live-rules")]
        _ if name.starts_with("rule.") => cx.check_administrator(caller, name).is_ok(),
        _ if name.starts_with("scope.")
            && cx.partition.as_ref().is_some_and(|it| it.is_admin(who)) =>
        {
            true
        }
        _ => cx.check_grant(who, name, None).is_ok(),
    };
    has_right && cx.authorize_command(who, name).is_ok()
}
