//! Running one load beside the bystanders, while the broker's process is watched.

use std::net::SocketAddr;
use std::sync::Mutex;
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use super::bystander::{Bystanders, Waits};
use super::client::{Client, Deadline};
use super::fate::{self, Fate};
use crate::Result;
use crate::broker::Running;
use crate::system::Process;
use crate::wire::Session;
use crate::wire::mqtt5::Login;

/// How long the bystanders go on after the load has gone, before memory is read again.
pub(super) const AFTERMATH: Duration = Duration::from_secs(3);
/// A broker that has more resident is killed, for the machine's sake.
const MOST_RESIDENT: u64 = 4 << 30;
const LOOK_EVERY: Duration = Duration::from_millis(10);

/// How a load is run.
#[derive(Clone, Copy)]
pub(super) struct Watch {
    /// After this the offender gives up.
    pub time_limit: Duration,
    /// Who the bystanders are.
    pub login: Option<Login<'static>>,
    /// The bytes in each of their events.
    pub event_size: usize,
}

impl Default for Watch {
    fn default() -> Self {
        Self { time_limit: Duration::from_secs(20), login: None, event_size: 64 }
    }
}

/// What was seen of one load.
pub(super) struct Findings {
    /// Those for pings, events and connects.
    pub waits: [Waits; 3],
    pub peak_resident: u64,
    /// Missing if the broker did not survive.
    pub resident_after: Option<u64>,
    pub load_time: Duration,
    /// What became of the offender.
    pub remarks: Vec<String>,
    /// What must not happen, whatever the figures are.
    pub faults: Vec<String>,
}

/// What a load has to work with.
pub(super) struct Scene {
    pub address: SocketAddr,
    pub deadline: Deadline,
    pub bystanders: Bystanders,
    time_limit: Duration,
    start: Mutex<Instant>,
    remarks: Mutex<Vec<String>>,
    faults: Mutex<Vec<String>>,
}

impl Watch {
    /// Runs `load`, which has gone when it returns.
    pub fn run(
        self,
        broker: &mut Running,
        load: impl FnOnce(&Scene) -> Fate + Send,
    ) -> Result<Findings> {
        let scene = Scene {
            address: broker.endpoint.address,
            deadline: Deadline::after(self.time_limit),
            bystanders: Bystanders::new(),
            time_limit: self.time_limit,
            start: Mutex::new(Instant::now()),
            remarks: Mutex::default(),
            faults: Mutex::default(),
        };
        let mut guard = Guard { process: &mut broker.process, peak_resident: 0, death: None };
        let load_time = thread::scope(|scope| {
            scene.bystanders.start(scope, scene.address, self.login, self.event_size)?;
            let offender = scope.spawn(|| {
                scene.begin();
                if let Err(setback) = load(&scene) {
                    scene.remark(format!("the offender: {setback}"));
                }
                scene.elapsed()
            });
            guard.watch_until(|| offender.is_finished());
            scene.deadline.set_after(Duration::ZERO);
            let gone = Instant::now();
            guard.watch_until(|| gone.elapsed() > AFTERMATH);
            scene.bystanders.stop();
            Fate::Ok(offender.join().expect("a load does not panic"))
        });
        let Guard { peak_resident, death, .. } = guard;
        let load_time =
            load_time.map_err(|setback| broker.explain(&format!("a bystander was {setback}")))?;

        let (waits, mut faults) = (scene.bystanders.waits(), scene.faults.into_inner()?);
        let resident_after = broker.process.resident_bytes().ok().filter(|_| death.is_none());
        faults.extend(death.or_else(|| describe_setbacks(&waits)));
        let remarks = scene.remarks.into_inner()?;
        Ok(Findings { waits, peak_resident, resident_after, load_time, remarks, faults })
    }
}

/// How the bystanders were first let down, if they were.
fn describe_setbacks(waits: &[Waits; 3]) -> Option<String> {
    let kinds = ["ping", "event", "connect"].iter().zip(waits);
    let parts =
        Vec::from_iter(kinds.filter_map(|(kind, it)| Some(format!("{kind} {}", it.setback?))));
    (!parts.is_empty()).then(|| format!("bystanders: {}", parts.join(", ")))
}

impl Scene {
    /// Starts the measurement and the time limit anew: what came before was preparation.
    pub fn begin(&self) {
        *self.start.lock().unwrap() = Instant::now();
        self.deadline.set_after(self.time_limit);
        self.bystanders.reset();
    }

    /// The time since the measurement began.
    pub fn elapsed(&self) -> Duration {
        self.start.lock().unwrap().elapsed()
    }

    /// An anonymous client with a clean session.
    pub fn connect(&self, name: &str) -> Fate<Client<'_>> {
        self.request(name, Session::Clean, None)?.admitted()
    }

    /// A client that has sent CONNECT.
    pub fn request(&self, name: &str, session: Session, login: Option<Login>) -> Fate<Client<'_>> {
        Client::request(self.address, &self.deadline, name, session, login)
    }

    /// Waits until each bystander has been served again, or the time is up. A load that left
    /// earlier would cut short the wait that it causes.
    pub fn outlast_bystanders(&self) {
        // The request that is under way may have been answered already.
        let goals = self.bystanders.waits().map(|waits| waits.served + 2);
        let is_waiting =
            || self.bystanders.waits().iter().zip(goals).any(|(waits, goal)| waits.served < goal);
        while is_waiting() && self.deadline.check().is_ok() {
            sleep(LOOK_EVERY);
        }
    }

    /// Reports what became of the offender's requests or connections.
    pub fn tally(&self, what: &str, fates: impl IntoIterator<Item = Fate>) {
        self.remark(format!("{what}: {}", fate::tally("served", fates)));
    }

    pub fn remark(&self, text: String) {
        self.remarks.lock().unwrap().push(text);
    }

    pub fn fault(&self, text: String) {
        self.faults.lock().unwrap().push(text);
    }
}

/// Follows a broker's memory, which cannot be read once it has died, and kills it at the bound.
struct Guard<'a> {
    process: &'a mut Process,
    peak_resident: u64,
    death: Option<String>,
}

impl Guard<'_> {
    fn watch_until(&mut self, is_done: impl Fn() -> bool) {
        while self.death.is_none() && !is_done() {
            sleep(LOOK_EVERY);
            self.peak_resident = self.process.peak_resident_bytes().unwrap_or(self.peak_resident);
            if let Some(status) = self.process.exit_status() {
                self.death = Some(format!("the broker ended ({status})"));
            } else if self.peak_resident > MOST_RESIDENT {
                self.process.kill();
                self.death = Some(format!("the broker was killed at {} GiB", MOST_RESIDENT >> 30));
            }
        }
    }
}
