//! A plug-in of each kind that a module can hold. Each misbehaves when it meets certain words.

use std::hint::black_box;
use std::time::Duration;

use brokersmith_runtime::extension::*;

brokersmith_runtime::export!(Brittle, Settled, Stamp, Pairs, Curfew, Idle, Dependent);

fn misbehave_at(text: &str) {
    match text.rsplit('/').next() {
        Some("panic") => panic!("told to"),
        Some("loop") => while black_box(true) {},
        Some("grow") => drop(black_box(Vec::<u8>::with_capacity(1 << 30))),
        Some("clock") => _ = black_box(std::time::SystemTime::now()),
        _ => {}
    }
}

/// Is true.
#[derive(Plugin)]
#[plugin(function)]
pub struct Brittle {
    text: String,
}

impl Function for Brittle {
    type Output = bool;

    fn call(self) -> bool {
        misbehave_at(&self.text);
        true
    }
}

/// The last item of each burst.
#[derive(Plugin)]
#[plugin(operator)]
pub struct Settled {
    #[plugin(argument)]
    input: Input,
    #[plugin(key)]
    after: Duration,
    #[plugin(key = "by")]
    last: PerKey<Item>,
}

impl Settled {
    fn hold(&mut self, items: Items, out: &mut Results) {
        for item in items {
            if let Some(key) = self.last.key(&item, out.now()) {
                self.last.set_until(&key, item, out.now() + self.after, out);
            }
        }
    }
}

impl Operator for Settled {
    fn push(&mut self, event: &Event<'_>, out: &mut Results) {
        misbehave_at(event.topic());
        let items = self.input.push(event, out);
        self.hold(items, out);
    }

    fn deadline(&self) -> Option<Time> {
        self.last.deadline().into_iter().chain(self.input.deadline()).min()
    }

    fn tick(&mut self, out: &mut Results) {
        self.last.take_due(out).into_iter().for_each(|(_, item)| out.emit(item));
        let items = self.input.tick(out);
        self.hold(items, out);
    }

    fn restore(&mut self, saved: Saved) {
        self.last.restore(saved);
    }
}

/// Numbers the events under `in/`, and signs those under `out/` for their receiver.
#[derive(Plugin)]
#[plugin(input_filter, output_filter)]
pub struct Stamp;

impl InputFilter for Stamp {
    fn inbound(&mut self, event: &Event<'_>, cx: &mut Context<'_>) -> Result<Verdict, Refusal> {
        let Some(rest) = event.topic().strip_prefix("in/") else { return Ok(Verdict::Pass) };
        misbehave_at(rest);
        match rest {
            "refuse" => return Err(Refusal::invalid("not that one")),
            "spawn" => cx.spawn(async {}, |(), _| {}),
            "echo" => cx.publish(SharedEvent::new("echo", event.payload())?),
            _ => {}
        }
        let number = cx.records::<Self>().get("last").map_or(1, |last| last[0] + 1);
        cx.records::<Self>().put("last", [number])?;
        cx.count::<Self>("stamped", 1);
        Ok(Verdict::Replace(event.with_payload(format!("number {number}"))))
    }
}

impl OutputFilter for Stamp {
    fn outbound(&mut self, event: &Event<'_>, to: &Identity, _: &mut Context<'_>) -> Verdict {
        if !event.topic().starts_with("out/") {
            return Verdict::Pass;
        }
        misbehave_at(event.topic());
        Verdict::Replace(event.with_payload(format!("for {}", to.client())))
    }
}

/// Reads `TEMP;RPM;LEVEL;LEVEL…`.
#[derive(Plugin)]
#[plugin(format)]
pub struct Pairs;

impl Format for Pairs {
    fn read(&self, event: &Event<'_>, fields: &mut Fields<'_, '_>) -> bool {
        let text = String::from_utf8_lossy(event.payload());
        let numbers: Result<Vec<i64>, _> = text.split(';').map(str::parse).collect();
        let Ok([temp, rpm, levels @ ..]) = numbers.as_deref() else { return false };
        fields.set("temp", *temp);
        fields.object("pump").into_iter().for_each(|mut pump| pump.set("rpm", *rpm));
        fields.set_array("levels", levels.iter().copied());
        fields.set_objects("tanks", levels.len(), |index, tank| tank.set("level", levels[index]));
        true
    }
}

/// Closes some topics to all users but one.
#[derive(Plugin)]
#[plugin(authorizer, requires("auth", reason = "it goes by users' names"))]
pub struct Curfew {
    /// Who may use the topics under `closed/`.
    #[plugin(setting)]
    keeper: Secret,
}

impl Authorizer for Curfew {
    fn may_publish(&self, client: &Identity, topic: &str) -> bool {
        self.may_read(client, topic)
    }

    fn may_read(&self, client: &Identity, topic: &str) -> bool {
        !topic.starts_with("closed/") || {
            misbehave_at(topic);
            client.user() == Some(self.keeper.expose())
        }
    }
}

/// Does nothing.
#[derive(Plugin)]
#[plugin(service)]
pub struct Idle;

impl Service for Idle {}

/// Is true.
#[derive(Plugin)]
#[plugin(function)]
pub struct Dependent {
    #[plugin(service)]
    idle: Uses<Idle>,
}

impl Function for Dependent {
    type Output = bool;

    fn call(self) -> bool {
        self.idle.with(|_| true)
    }
}
