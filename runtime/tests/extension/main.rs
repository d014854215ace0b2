//! A plug-in of each kind, written as a user would, in a simulated broker.

#[macro_use]
#[path = "../common/product.rs"]
mod product;

mod access;
mod called;
mod context;
mod hooks;
mod kernel;
mod payloads;
mod restart;
mod settings;
mod sinks;
mod standing;
#[allow(dead_code, reason = "it is shared with other tests")]
#[path = "../policies/store.rs"]
mod store;

use std::task::Poll;

use brokersmith_runtime::extension::{Context, Refusal, SharedEvent};

type Outcome = Result<(), Refusal>;

#[track_caller]
fn assert_refused<T>(result: Result<T, Refusal>, hint: &str) {
    let refusal = result.err().expect("it is refused");
    assert!(refusal.message().contains(hint), "{refusal}");
}

/// Gives way once, as a task does that waits for something which comes at once.
async fn give_way() {
    let mut has_waited = false;
    std::future::poll_fn(|task| {
        task.waker().wake_by_ref();
        if std::mem::replace(&mut has_waited, true) { Poll::Ready(()) } else { Poll::Pending }
    })
    .await;
}

/// Publishes a plug-in's note for the test on `log`.
fn log(text: impl AsRef<[u8]>, cx: &mut Context<'_>) {
    cx.publish(SharedEvent::new("log", text).unwrap());
}
