//! Loaded filters and authorizers. One that fails lets nothing through.

use super::Wasm;
use super::plugin::Plugin;
use crate::plugin::{Authorizer, Context, InputFilter, OutputFilter, Verdict};
use crate::query::wasm::{Call, Judgement, Reader, Writer};
use crate::types::event::{Event, Identity};
use crate::types::refusal::Refusal;

/// No loaded authorizer is asked about these, or a faulty one could never be unloaded.
const OWN_COMMANDS: &str = "plugin.";

/// An authorizer's no.
#[derive(Clone, Copy)]
pub(super) struct Denial {
    /// The plug-in, which the refusal names.
    pub by: &'static str,
    pub has_failed: bool,
}

type Judged = Result<Verdict, Refusal>;

/// Has each of `filters` judge what the one before it has left of `event`.
#[inline]
fn in_turn<'a>(
    filters: impl IntoIterator<Item = &'a Plugin>,
    event: &Event<'_>,
    mut judge: impl FnMut(&Plugin, &Event<'_>) -> Judged,
) -> Judged {
    let mut verdict = Verdict::Pass;
    for filter in filters {
        let next = match &verdict {
            Verdict::Replace(replacement) => judge(filter, &replacement.view())?,
            _ => judge(filter, event)?,
        };
        match next {
            Verdict::Pass => {}
            Verdict::Replace(_) => verdict = next,
            Verdict::Drop => return Ok(next),
        }
    }
    Ok(verdict)
}

fn read_verdict(reply: &mut Reader<'_>) -> Option<Judged> {
    Some(match Judgement::read(reply)? {
        Judgement::Pass => Ok(Verdict::Pass),
        Judgement::Replace => Ok(Verdict::Replace(reply.event()?)),
        Judgement::Drop => Ok(Verdict::Drop),
        Judgement::Refuse => Err(reply.refusal()?),
    })
}

impl InputFilter for Wasm {
    #[inline]
    fn inbound(&mut self, event: &Event<'_>, cx: &mut Context<'_>) -> Judged {
        self.begin_afresh();
        in_turn(self.catalog().input_filters(), event, |filter, event| {
            // The cause may quote the plug-in's secrets, so only the log has it.
            let failed = |_| Refusal::failed(format!("the plug-in `{}` has failed", filter.name));
            filter
                .call_with(cx, Call::Inbound, |out| out.event(event), read_verdict)
                .map_err(failed)?
        })
    }
}

impl OutputFilter for Wasm {
    #[inline]
    fn outbound(&mut self, event: &Event<'_>, to: &Identity, cx: &mut Context<'_>) -> Verdict {
        let judged = in_turn(self.catalog().output_filters(), event, |filter, event| {
            let call = Call::Outbound;
            let judged =
                filter.call_with(cx, call, |out| out.identity(to).event(event), read_verdict);
            judged.unwrap_or(Ok(Verdict::Drop))
        });
        judged.unwrap_or(Verdict::Drop)
    }
}

impl Wasm {
    /// Whether all authorizers say yes.
    fn all_allow(
        &self,
        question: Call,
        client: &Identity,
        about: impl Fn(&mut Writer) -> &mut Writer,
    ) -> bool {
        let denial = self.catalog().authorizers().find_map(|it| {
            let answer = it.ask(question, |out| about(out.identity(client)));
            let has_failed = answer.is_err();
            (!answer.unwrap_or(false)).then_some(Denial { by: it.name, has_failed })
        });
        denial.inspect(|denial| self.0.last_denial.set(*denial)).is_none()
    }
}

impl Authorizer for Wasm {
    fn may_publish(&self, client: &Identity, topic: &str) -> bool {
        self.begin_afresh();
        self.all_allow(Call::MayPublish, client, |out| out.bytes(topic))
    }

    fn may_read(&self, client: &Identity, topic: &str) -> bool {
        self.all_allow(Call::MayRead, client, |out| out.bytes(topic))
    }

    fn may_read_event(&self, client: &Identity, event: &Event<'_>) -> bool {
        self.all_allow(Call::MayReadEvent, client, |out| out.event(event))
    }

    fn may_subscribe(&self, client: &Identity, filter: &str) -> bool {
        self.begin_afresh();
        filter.strip_prefix("$reply/").is_some_and(|it| it.starts_with(OWN_COMMANDS))
            || self.all_allow(Call::MaySubscribe, client, |out| out.bytes(filter))
    }

    fn may_read_any(&self, client: &Identity, filter: &str) -> bool {
        self.all_allow(Call::MayReadAny, client, |out| out.bytes(filter))
    }

    fn may_run(&self, client: &Identity, command: &str) -> bool {
        self.begin_afresh();
        command.starts_with(OWN_COMMANDS)
            || self.all_allow(Call::MayRun, client, |out| out.bytes(command))
    }

    fn grants(&self, client: &Identity, command: &str) -> bool {
        self.catalog().authorizers().any(|it| {
            it.ask(Call::Grants, |out| out.identity(client).bytes(command)).unwrap_or(false)
        })
    }

    fn source(&self) -> Option<&'static str> {
        Some(self.0.last_denial.get().by)
    }

    #[inline]
    fn is_in_force(&self) -> bool {
        self.catalog().authorizers().next().is_some()
    }

    fn has_failed(&self) -> bool {
        self.0.last_denial.get().has_failed
    }
}
