//! Composes the broker from its features.

use brokersmith_runtime::chain;
use brokersmith_runtime::wiring::{
    Core, Driver, Env, Feature, Flag, Has, Kind, Open, Options, Parts, Plain, Policies,
    Product, Program, Registry, Replay, Service, StartError, Transport, Validator,
    memory, mqtt, push, qos, retained, sessions, shared, topic,
};

use super::settings::{FLAGS, Settings};

/// The `mqtt` broker.
#[allow(dead_code, reason = "a feature may do all its work as it is made")]
pub(crate) struct Broker {
    mqtt: mqtt::Mqtt,
    topic: topic::Topic,
    push: push::Push,
    shared: shared::Shared,
    qos: qos::Qos,
    sessions: sessions::Sessions,
    retained: retained::Retained,
}

impl Product for Broker {
    type QosHandler = qos::Qos;
    type Groups = shared::Shared;

    #[inline(always)]
    fn delivery(&mut self) -> Parts<'_, Self, impl Transport, impl Policies> {
        Parts {
            transports: chain![self.mqtt],
            policies: chain![self.push],
            qos_handler: &mut self.qos,
            groups: &mut self.shared,
            boundaries: None,
        }
    }

    #[inline(always)]
    fn cores(&mut self) -> impl Core {
        chain![self.topic]
    }

    #[inline(always)]
    fn services(&mut self) -> impl Service {
        chain![self.mqtt, self.qos, self.sessions, self.retained]
    }

    #[inline(always)]
    fn validators(&mut self) -> impl Validator {
        chain![self.retained]
    }

    #[inline(always)]
    fn replays(&mut self) -> impl Replay {
        chain![self.retained]
    }

    const REGISTRY: Registry = Registry {
        product: "mqtt",
        product_version: "",
        version: "0.1.0",
        features: &[
            "mqtt",
            "topic",
            "push",
            "shared",
            "qos",
            "sessions",
            "retained",
            "memory",
        ],
        provided: &[
            (Kind::Capability, "wildcards"),
            (Kind::Policy, "push"),
            (Kind::Capability, "shared subscriptions"),
            (Kind::Capability, "acknowledgements"),
            (Kind::Capability, "persistent sessions"),
            (Kind::Capability, "retained messages"),
        ],
        absent: concat!(
            "typed,command,types.list,types.schema\n", "sql,language,sql\n",
            "cesql,language,cesql\n", "etcl,language,etcl\n", "xml,language,xml\n",
            "tree,command,tree.schema\n", "tree,language,tree\n",
            "sequence,operator,sequence,silence\n", "window,operator,window\n",
            "changed,operator,changed\n", "alarm,operator,alarm\n",
            "pull,command,mailbox.poll,mailbox.ack,mailbox.list,mailbox.delete,mailbox.start,mailbox.stop\n",
            "pull,policy,pull\n", "batch,policy,batch\n", "conflate,policy,conflate\n",
            "priority,policy,priority\n", "webhook,command,webhook.retry\n",
            "postgres,command,postgres.retry\n",
            "scopes,command,scope.list,scope.create,scope.change,scope.move,scope.delete,scope.apply,scope.open,scope.join,scope.leave,scope.close\n",
            "history,capability,history\n", "history,command,history.read\n",
            "sources,command,sources.register,sources.unregister,sources.browse,sources.history\n",
            "demand,command,demand.check\n",
            "space,command,space.write,space.read,space.take,space.contents,space.begin,space.commit,space.rollback\n",
            "disk,command,store.backup\n",
            "auth,command,auth.token,auth.add-user,auth.end-session\n",
            "live-rules,command,rule.put,rule.try,rule.list,rule.delete\n",
            "metrics,command,metrics.read\n",
            "admin,command,client.disconnect,retained.list,retained.delete,user.list,user.delete,refusals.list,delivery.explain\n",
            "console,command,console.clients,console.user\n",
            "wasm,command,plugin.load,plugin.list,plugin.unload\n",
            "usage,command,usage.read\n"
        ),
    };
}

impl Has<mqtt::Mqtt> for Broker {
    #[inline(always)]
    fn get(&mut self) -> &mut mqtt::Mqtt {
        &mut self.mqtt
    }
}

#[allow(unused_mut, unused_variables, reason = "not every product needs each")]
impl Program for Broker {
    type Settings = Settings;

    const FLAGS: &'static [Flag<Settings>] = FLAGS;

    fn options(settings: &Settings) -> Options {
        Options {
            log: settings.log.clone(),
            limits: settings.limits.clone(),
            shutdown_timeout: settings.shutdown.timeout,
            allow_anonymous: settings.allow_anonymous,
            listeners: settings.mqtt.listen.clone(),
        }
    }

    fn new(settings: &Settings, env: &mut Env) -> Result<Self, StartError> {
        let mut mqtt = <mqtt::Mqtt as Feature<_>>::new(&settings.mqtt, env)?;
        let mut topic = <topic::Topic as Feature<_>>::new(&(), env)?;
        let mut push = <push::Push as Feature<_>>::new(&(), env)?;
        let mut shared = <shared::Shared as Feature<_>>::new(&(), env)?;
        let mut qos = <qos::Qos as Feature<_>>::new(&settings.qos, env)?;
        let mut sessions = <sessions::Sessions as Feature<
            _,
        >>::new(&settings.sessions, env)?;
        let mut retained = <retained::Retained as Feature<_>>::new(&(), env)?;
        let mut memory = <memory::Memory as Feature<_>>::new(&settings.memory, env)?;
        env.add_store("memory", memory);
        Ok(Self {
            mqtt,
            topic,
            push,
            shared,
            qos,
            sessions,
            retained,
        })
    }

    fn open(
        &mut self,
        settings: &Settings,
    ) -> Result<impl Driver<Self> + 'static + use<>, StartError> {
        let sockets = Plain;
        let drivers = Open::open(&mut self.mqtt, &settings.mqtt, &sockets)?;
        Ok(drivers)
    }
}
