//! The way that an event would take to one client, stage by stage.

use serde::Serialize;

use crate::query::filter::Filter;
use crate::types::event::SharedEvent;

/// What one stage makes of the event.
#[derive(Serialize)]
pub struct Step {
    pub(crate) stage: Stage,
    pub(crate) verdict: StepVerdict,
    pub(crate) reason: String,
    /// From the stage `topic` on, the subscription that it is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) subscription: Option<String>,
    /// For the stage `where`, the filter and the event as that sees it.
    #[serde(skip)]
    pub(crate) tested: Option<(Filter, SharedEvent)>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Stage {
    WriteRight,
    InputFilters,
    OtherQueues,
    Session,
    Scopes,
    ReadRight,
    Topic,
    Where,
    Operator,
    Group,
    OutputFilters,
    Policy,
    Queue,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum StepVerdict {
    Pass,
    Fail,
    /// It rests on other events, or on whose turn it is.
    Depends,
}

/// All the stages that the event comes to.
#[derive(Default)]
pub struct Explanation {
    /// Whether it is sure to be sent or queued.
    pub(crate) is_delivered: bool,
    pub(crate) steps: Vec<Step>,
}
