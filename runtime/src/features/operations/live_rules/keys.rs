//! A rule's keys, as TOML and JSON have them.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::Live;
use crate::features::common::request::Entries;
use crate::features::common::rules::Written;
use crate::query::sql;
use crate::types::event::QoS;

#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Keys {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    topic: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    r#where: Option<String>,
    publish: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    select: Option<Entries<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    payload: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    qos: Option<u8>,
    #[serde(default)]
    retain: bool,
}

impl Keys {
    /// What in its `where` is likely a mistake.
    pub fn warning(&self) -> Option<String> {
        let text = self.r#where.as_ref()?;
        Some(format!("in `where`: {}", sql::warning(text)?.in_text(text)))
    }

    /// Reads their texts. An error begins with `label`.
    pub fn read(self, label: Rc<str>) -> Result<Live, String> {
        let Self { topic, r#where, publish, select, payload, qos, retain, .. } = self.clone();
        let level = |level| QoS::from_level(level).ok_or(format!("{label}: `qos` is 0, 1 or 2"));
        let (select, qos) = (select.map(|it| it.0), qos.map(level).transpose()?);
        let written = Written { topic, condition: r#where, publish, select, payload, qos, retain };
        let rule = written.read().map_err(|why| format!("{label}: {why}"))?;
        self.warning().into_iter().for_each(|it| log::warn!("{label}: {it}"));
        Ok(Live { label, keys: self, rule })
    }
}
