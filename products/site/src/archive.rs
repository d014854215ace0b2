use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

use brokersmith_runtime::extension::*;
use serde_json::json;

/// Appends each event to a file, as a line of JSON.
#[derive(Plugin)]
#[plugin(sink, start = Self::check)]
pub struct Archive {
    /// The file. It may be moved away while the broker runs.
    #[plugin(setting)]
    path: PathBuf,
}

impl Archive {
    fn check(&mut self) -> io::Result<()> {
        File::options().append(true).create(true).open(&self.path).map(drop)
    }
}

impl Sink for Archive {
    fn write(&mut self, events: &[SharedEvent], _: &mut Context) -> Later<Result<(), SinkError>> {
        let line = |event: Event| {
            let payload = String::from_utf8_lossy(event.payload());
            format!("{}\n", json!({"topic": event.topic(), "payload": payload}))
        };
        let lines = String::from_iter(events.iter().map(SharedEvent::view).map(line));
        let path = self.path.clone();
        let append = move || {
            let mut file = File::options().append(true).create(true).open(path)?;
            file.write_all(lines.as_bytes()).and_then(|()| file.sync_data())
        };
        Later::new(async { Ok(tokio::task::spawn_blocking(append).await??) })
    }
}
