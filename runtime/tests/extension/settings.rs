//! Settings that are required, optional, a path or a secret.

use std::path::PathBuf;
use std::time::Duration;

use brokersmith_runtime::extension::testing::{Builder, Simulation};
use brokersmith_runtime::extension::*;

use crate::{Outcome, assert_refused};

/// Shows its settings.
#[derive(Plugin, Debug)]
#[plugin(command)]
struct Show {
    /// Where it writes.
    #[plugin(setting)]
    folder: PathBuf,
    /// What it logs in with.
    #[plugin(setting)]
    token: Secret,
    /// How long it waits, if not for ever.
    #[plugin(setting)]
    timeout: Option<Duration>,
}

impl Command for Show {
    type Reply = serde_json::Value;

    fn run(self, _: &Identity, _: &mut Context<'_>) -> Result<Self::Reply, Refusal> {
        assert!(!format!("{self:?}").contains(self.token.expose()), "the secret is shown");
        let seconds = self.timeout.map(|it| it.as_secs());
        Ok(serde_json::json!([self.folder, self.token.expose(), seconds]))
    }
}

fn with_required() -> Builder {
    Simulation::builder().with::<Show>().set("show.folder", "a/b").set("show.token", "hunter2")
}

#[test]
fn a_required_setting_must_be_given() {
    let with = |name, text| Simulation::builder().with::<Show>().set(name, text).start();
    assert_refused(with("show.token", "hunter2"), "`show.folder` has no default, and must be set");
    assert_refused(with("show.folder", "a/b"), "`show.token` has no default, and must be set");
}

#[test]
fn an_optional_setting_is_none_until_it_is_given() -> Outcome {
    assert_eq!(
        with_required().start()?.command("show", "")?,
        r#"{"value":["a/b","hunter2",null]}"#
    );
    let mut broker = with_required().set("show.timeout", "0s").start()?;
    assert_eq!(broker.command("show", "")?, r#"{"value":["a/b","hunter2",0]}"#);
    assert_refused(with_required().set("show.timeout", "soon").start(), "`show.timeout`");
    Ok(())
}
