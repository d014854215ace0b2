//! What a subscription's keys mean, and whether the product can serve them.

use super::{DeliveryRoles, Kernel, Product};
use crate::plugin::{Context, Core, Interest, Pace, Policies, SubscriptionCheck, Validator};
use crate::query::filter::Filter;
use crate::query::stream::Selection;
use crate::types::event::Event;
use crate::types::ids::SessionId;
use crate::types::json_text::quoted;
use crate::types::keys::{Keys, SubscriptionRequest};
use crate::types::refusal::Refusal;
use crate::types::registry::{Capability, Kind};

/// All that is needed to add a subscription which the product can serve.
pub(super) struct Plan {
    pub selection: Selection,
    pub pace: Pace,
    pub notify: Box<str>,
}

impl Plan {
    /// The reply to `subscription.check`.
    pub fn to_json(&self) -> String {
        match &self.selection.warning {
            Some(warning) => [r#"{"valid":true,"warning":"#, &quoted(warning), "}"].concat(),
            None => r#"{"valid":true}"#.to_owned(),
        }
    }
}

impl<P: Product> Kernel<P> {
    /// Checks that the product can serve a subscription, and changes nothing.
    pub(super) fn plan(
        &mut self,
        requested: &SubscriptionRequest<'_>,
        owner: SessionId,
    ) -> Result<Plan, Refusal> {
        if !requested.share.is_empty() {
            self.require(Capability::SharedSubscriptions)?;
        }
        let keys = &requested.keys;
        if keys.since().is_some() {
            self.require(Capability::History)?;
        }
        let mut selection = compile(&mut self.product, keys, owner, &self.cx)?;
        let notify = match (selection.notify.take(), keys.notify()) {
            (Some(_), Some(_)) => {
                return Err(Refusal::invalid("`where` and `notify` both name a policy"));
            }
            (in_where, beside) => {
                in_where.unwrap_or_else(|| beside.unwrap_or(Keys::DEFAULT_NOTIFY).into())
            }
        };
        let (policy, arguments) = split_call(&notify)?;
        // Replies need no policy, so a product without the default one still lets clients listen.
        let is_for_replies =
            policy == Keys::DEFAULT_NOTIFY && requested.topic.starts_with("$reply/");
        let pace = self.product.policies().check(policy, arguments);
        let pace = pace.or_else(|| is_for_replies.then_some(Ok(Pace::Immediate)));
        let pace = pace.ok_or_else(|| self.cx.registry().unknown(Kind::Policy, policy))??;
        if pace == Pace::Kept && !requested.share.is_empty() {
            return Err(Refusal::invalid("a shared subscription cannot have this policy"));
        }
        let interest = Interest { topic: requested.topic, filter: selection.filter.as_ref() };
        if self.product.cores().cost(&interest).is_none() {
            return Err(P::REGISTRY.lacks(Capability::Wildcards));
        }
        let has_shared_operator = !requested.share.is_empty() && selection.operator.is_some();
        let interest =
            Interest { filter: selection.written.as_ref().or(interest.filter), ..interest };
        let check = SubscriptionCheck { interest, subscriber: Some(owner), has_shared_operator };
        self.product.validators().check_subscription(&check, &self.cx)?;
        #[cfg(feature = "history")]
        if let Some(archive) = self.product.archive().filter(|_| keys.since().is_some()) {
            archive.check(requested, selection.operator.is_some(), &self.cx)?;
        }
        Ok(Plan { notify, selection, pace })
    }
}

/// Splits `name` or `name(arguments)`.
pub(super) fn split_call(call: &str) -> Result<(&str, &str), Refusal> {
    let Some((name, rest)) = call.split_once('(') else { return Ok((call.trim_ascii(), "")) };
    let arguments = rest.trim_ascii_end().strip_suffix(')');
    let arguments = arguments.ok_or_else(|| Refusal::invalid("`notify` lacks its closing `)`"))?;
    Ok((name.trim_ascii(), arguments.trim_ascii()))
}

/// Compiles the `where` of `keys`, for the client of `owner`.
pub(super) fn compile(
    product: &mut impl Product,
    keys: &Keys,
    owner: SessionId,
    cx: &Context<'_>,
) -> Result<Selection, Refusal> {
    if keys.expression().or(keys.dialect()).is_none() {
        return Ok(Selection::default());
    }
    match product.selector() {
        Some(selector) => selector.compile(keys, owner, cx),
        None => {
            let dialect = keys.dialect().unwrap_or(Keys::DEFAULT_DIALECT);
            Err(cx.registry().unknown(Kind::Language, dialect))
        }
    }
}

/// Whether an event that no core has routed meets a filter, or why that cannot be told.
pub(super) fn meets_filter(
    product: &mut impl Product,
    filter: &Filter,
    event: &Event<'_>,
    cx: &Context<'_>,
) -> Result<bool, &'static str> {
    product.selector().map_or(Ok(false), |selector| selector.passes(filter, event, cx))
}
