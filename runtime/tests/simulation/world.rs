//! One run: rounds of random steps, after each of which the broker comes to rest.

use std::path::{Path, PathBuf};
use std::{fs, panic, process, thread};

use fastrand::Rng;

use crate::broker::{Broker, Clocks, Generated};
use crate::client::{Client, Parting, Surroundings, retained_topics};
use crate::disk::Disk;
use crate::journal::{self, Feat, Summary, trace};
use crate::memory::{self, Usage, counted};
use crate::model::{DENIALS, Model};
use crate::network::{LONGEST_DELAY, Network};
use crate::profile::{self, Action, Profile, one_in, pick};

const ROUNDS: usize = 5;
const STEPS_PER_ROUND: usize = 600;
/// A broker that needs more steps than this to come to rest never will.
const PATIENCE: u64 = 50_000;
/// In milliseconds. The broker is at rest if clients hear nothing in any of these pauses, which
/// outlast a delay on the network, a takeover, a retry, and a lingering connection.
const PAUSES: [u64; 4] = [LONGEST_DELAY, 150, 1100, 5100];
const DAY: u64 = 86_400_000;

pub struct World<P: Generated> {
    seed: u64,
    rng: Rng,
    profile: Profile,
    acl_file: PathBuf,
    clocks: Clocks,
    network: Network,
    disk: Disk,
    is_disk_full: bool,
    broker: Option<Broker<P>>,
    /// What a broker without clients takes.
    idle_usage: Usage,
    /// How many filters the large SUBSCRIBEs have had.
    many_subscriptions: usize,
    clients: Vec<Client>,
    model: Model,
}

impl<P: Generated> World<P> {
    /// Makes a run on a thread of its own, since a kernel leaves some state in its thread.
    pub fn run(seed: u64) -> Summary {
        let run = thread::spawn(move || Self::new(seed).go());
        run.join().unwrap_or_else(|failure| panic::resume_unwind(failure))
    }

    fn go(mut self) -> Summary {
        journal::begin();
        self.start_broker();
        self.idle_usage = self.broker().usage();
        for _ in 0..ROUNDS {
            let actions = profile::actions(&mut self.rng);
            for _ in 0..STEPS_PER_ROUND {
                let action = pick(&mut self.rng, &actions);
                self.act(action);
            }
            self.end_round();
        }
        self.clear_out();
        counted(|| self.broker = None);
        assert_eq!(memory::allocated(), 0, "bytes have outlived the broker");
        journal::finish()
    }

    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let name = format!("simulation-{}-{:?}.acl", process::id(), thread::current().id());
        let acl_file = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
        let profile = Profile::new(&mut rng, &acl_file);
        trace!("{profile:?}");
        let model = Model::new(profile.clients);
        fs::write(&acl_file, model.rights.acl_file()).expect("the target folder can be written to");
        Self {
            seed,
            acl_file,
            clocks: Clocks { monotonic: 0, wall: 20_000 * DAY },
            network: Network::default(),
            disk: Disk::new(profile.page_length),
            is_disk_full: false,
            broker: None,
            idle_usage: Usage::default(),
            many_subscriptions: 0,
            clients: (0..profile.clients).map(|index| Client::new(index, rng.fork())).collect(),
            model,
            profile,
            rng,
        }
    }

    fn start_broker(&mut self) {
        let devices = (&self.network, &self.disk);
        self.broker = Some(Broker::start(&self.profile, devices, self.clocks, self.rng.fork()));
    }

    fn broker(&mut self) -> &mut Broker<P> {
        self.broker.as_mut().expect("the broker runs")
    }

    /// Has one client make a step.
    fn with_client<T>(
        &mut self,
        index: usize,
        act: impl FnOnce(&mut Client, &mut Surroundings<'_>) -> T,
    ) -> T {
        journal::next_step();
        let Self { model, network, profile, clocks, .. } = self;
        act(
            &mut self.clients[index],
            &mut Surroundings { model, network, profile, now: clocks.monotonic },
        )
    }

    fn with_each_client(&mut self, mut act: impl FnMut(&mut Client, &mut Surroundings<'_>)) {
        (0..self.clients.len()).for_each(|index| self.with_client(index, &mut act));
    }

    fn act(&mut self, action: Action) {
        match action {
            Action::Turn => {
                let millis = self.rng.u64(..3);
                self.tick(millis);
                self.turn_if_due();
            }
            Action::Sync => _ = self.sync(),
            Action::Wait => {
                let millis = pick(&mut self.rng, &[60, 1500, 4000, 70_000]);
                self.wait(millis);
            }
            Action::StepClock if !self.model.round.has_filled_disk => self.step_clock(),
            Action::ChangeRights if P::has("acl") => {
                journal::next_step();
                self.model.rights.toggle(pick(&mut self.rng, &DENIALS));
                self.reload_rights();
            }
            Action::FillDisk if P::has("disk") => self.set_disk_full(!self.is_disk_full),
            Action::Crash => self.crash(),
            Action::StepClock | Action::ChangeRights | Action::FillDisk => {}
            _ => self.have_client_act(action),
        }
    }

    fn have_client_act(&mut self, action: Action) {
        let (index, mut rng) = (self.rng.usize(..self.clients.len()), self.rng.fork());
        let mut many = 0;
        self.with_client(index, |client, around| match action {
            _ if !client.has_connection() && one_in(&mut rng, 6) => client.connect(around),
            Action::Read => _ = client.read(rng.bool(), around),
            Action::Acknowledge => _ = client.acknowledge(rng.usize(1..6)),
            Action::GetStuck => client.is_stuck ^= true,
            Action::Leave | Action::Reconnect => {
                if client.is_accepted() && rng.bool() {
                    client.publish(around);
                }
                client.leave(around);
                if matches!(action, Action::Reconnect) && !client.has_connection() {
                    client.connect(around);
                }
            }
            _ if !client.is_accepted() => _ = client.read(true, around),
            Action::Publish => client.publish(around),
            Action::Subscribe => client.subscribe(0, around),
            Action::SubscribeToMany => {
                // So many that their session cannot end at once either.
                many = rng.usize(260..560);
                client.subscribe(many, around);
            }
            Action::Unsubscribe => client.unsubscribe(around),
            Action::UseMailbox if P::has("pull") => client.use_mailbox(around),
            _ => {}
        });
        self.many_subscriptions += many;
    }

    fn tick(&mut self, millis: u64) {
        self.clocks.monotonic += millis;
        self.clocks.wall += millis;
        self.network.pass(millis);
    }

    fn turn(&mut self) {
        journal::next_step();
        let clocks = self.clocks;
        trace!("turn at {} ms", clocks.monotonic);
        self.broker().turn(clocks);
        // Counting may have queues paged out, so most turns are left to the broker's own counts.
        if one_in(&mut self.rng, 16) {
            self.usage().assert_agrees(self.many_subscriptions);
        }
    }

    fn usage(&mut self) -> Usage {
        self.broker().usage().beyond(self.idle_usage)
    }

    fn turn_if_due(&mut self) -> bool {
        self.network.pass(0);
        let now = self.clocks.monotonic;
        let is_due = self.network.has_callers()
            || self.disk.has_reports()
            || self.broker().deadline().is_some_and(|due| due <= now);
        if is_due {
            self.turn();
        }
        is_due
    }

    fn sync(&mut self) -> bool {
        let has_worked = self.disk.work();
        if has_worked {
            journal::next_step();
        }
        has_worked
    }

    /// Lets the broker and the disk work for `millis`, while the clients do nothing.
    fn wait(&mut self, millis: u64) {
        let (end, last_step) = (self.clocks.monotonic + millis, journal::step() + PATIENCE);
        loop {
            while self.turn_if_due() | self.sync() {
                assert!(journal::step() < last_step, "the broker is busy for ever");
            }
            let now = self.clocks.monotonic;
            if now == end {
                return;
            }
            let arrival = self.network.next_arrival().map(|delay| now + delay);
            let next =
                [self.broker().deadline(), arrival].into_iter().flatten().fold(end, u64::min);
            self.tick(next - now);
        }
    }

    /// A step forwards that the store has not heard of would pass for time that the broker was down.
    fn step_clock(&mut self) {
        self.clocks.wall = self.clocks.wall + self.rng.u64(..2 * DAY) - DAY;
        trace!("the wall clock steps to {}", self.clocks.wall);
        self.turn();
        self.sync();
    }

    fn reload_rights(&mut self) {
        let file = self.model.rights.acl_file();
        trace!("the rights are {file:?}");
        fs::write(&self.acl_file, file).expect("the target folder can be written to");
        self.broker().reload();
        journal::reach(Feat::RightsChanged);
    }

    fn set_disk_full(&mut self, is_full: bool) {
        trace!("the disk is full: {is_full}");
        self.is_disk_full = is_full;
        self.disk.set_full(is_full);
        if is_full {
            self.model.fill_disk();
        }
    }

    fn crash(&mut self) {
        journal::next_step();
        journal::reach(Feat::Crash);
        trace!("the broker crashes");
        counted(|| self.broker = None);
        self.network.refuse_callers();
        let has_undone_writes = self.disk.lose_power();
        self.model.crash(P::has("disk"));
        let keeps_sessions = (!has_undone_writes).then_some(P::has("disk"));
        self.with_each_client(|client, around| client.survive_crash(keeps_sessions, around));
        let downtime = self.rng.u64(..2000);
        self.tick(downtime);
        self.start_broker();
    }

    /// Has all clients connect, read and acknowledge, until nothing more happens.
    fn come_to_rest(&mut self) {
        let (mut pauses, last_step) = (PAUSES.iter(), journal::step() + PATIENCE);
        loop {
            let mut is_busy = false;
            self.with_each_client(|client, around| is_busy |= client.catch_up(around));
            if is_busy {
                pauses = PAUSES.iter();
            }
            let Some(pause) = pauses.next() else { break };
            self.wait(*pause);
            assert!(journal::step() < last_step, "the broker does not come to rest");
        }
        self.clients.iter().for_each(Client::assert_is_answered);
    }

    fn end_round(&mut self) {
        self.set_disk_full(false);
        self.come_to_rest();
        self.clients.iter_mut().for_each(Client::begin_emptying_mailbox);
        self.come_to_rest();
        trace!("the round ends");
        let had_room = !self.model.round.has_filled_disk;
        self.model.end_round();
        for warning in journal::take_warnings().iter().filter(|it| it.contains("disconnected")) {
            let is_fair = warning.contains("limits.memory") && self.profile.memory_limit.is_some()
                || warning.contains("the disk is full") && !had_room
                || ["is full", "too slow"].iter().any(|it| warning.contains(it))
                    && self.profile.is_limited();
            assert!(is_fair, "{warning}");
            if warning.contains("hold most") {
                journal::reach(Feat::LargestHolderClosed);
            }
        }
    }

    /// Removes all that clients have left, after which the broker must be as small as it began.
    fn clear_out(&mut self) {
        if P::has("acl") {
            self.model.rights.lift_all();
            self.reload_rights();
        }
        self.with_each_client(Client::start_afresh);
        self.come_to_rest();
        self.with_each_client(|client, _| client.delete_mailbox());
        for topic in retained_topics() {
            self.with_client(0, |client, around| {
                client.publish_on(topic.into(), (1, true, 0), around)
            });
        }
        self.come_to_rest();
        self.with_each_client(|client, around| client.part(Parting::Disconnect, around));
        self.wait(30_000);
        self.usage().assert_is_nothing(self.many_subscriptions);
    }
}

impl<P: Generated> Drop for World<P> {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.acl_file);
        if thread::panicking() {
            let (product, seed, step) = (P::REGISTRY.product, self.seed, journal::step());
            eprintln!("`{product}` has failed with seed {seed} at step {step}. To replay it:");
            eprintln!("SEED={seed} cargo test --workspace --test simulation {product}_");
        }
    }
}
