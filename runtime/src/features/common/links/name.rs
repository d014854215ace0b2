//! The name of a broker that was given none. With a store it lasts, as its neighbours' queues do.

use crate::features::common::foreign::random_id;
use crate::plugin::Context;
use crate::storage::{Change, Record, TableName};
use crate::types::refusal::StartError;

/// One record with an empty key, whose value is the name.
const NAME: TableName = TableName("link-name");

pub(super) fn random() -> Result<String, StartError> {
    Ok(format!("{:016x}", random_id()?))
}

/// The stored name, which is made if there is none. Without random numbers it is empty.
pub(super) fn recover(cx: &mut Context<'_>) -> String {
    let stored = cx.recover(NAME).pop().and_then(|record| String::from_utf8(record.value).ok());
    stored.filter(|name| super::plan::is_name(name)).unwrap_or_else(|| {
        let name = random().unwrap_or_default();
        cx.write(Change::Put(Record { table: NAME, key: Vec::new(), value: name.clone().into() }));
        name
    })
}
