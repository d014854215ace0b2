//! Composes the broker from its features.

use brokersmith_runtime::chain;
use brokersmith_runtime::wiring::{
    Authenticator, Commands, Context, Core, Driver, Env, Feature, Flag, Has, Kind,
    Mailboxes, Open, Options, Parts, Plain, Policies, Product, Program, Registry, Reload,
    Replay, Selector, Service, StartError, Tool, ToolEntry, Transport, Validator, acl,
    auth, channel, content, disk, json, mqtt, pull, push, qos, retained, sessions,
    shared, sql, topic,
};

use super::settings::{FLAGS, Settings};

/// The `rich` broker.
#[allow(dead_code, reason = "a feature may do all its work as it is made")]
pub(crate) struct Broker {
    mqtt: mqtt::Mqtt,
    channel: channel::Channel,
    topic: topic::Topic,
    content: content::Content,
    push: push::Push,
    pull: pull::Pull,
    shared: shared::Shared,
    qos: qos::Qos,
    sessions: sessions::Sessions,
    retained: retained::Retained,
    disk: disk::Disk,
    auth: auth::Auth,
    acl: acl::Acl,
}

impl Product for Broker {
    type QosHandler = qos::Qos;
    type Groups = shared::Shared;

    #[inline(always)]
    fn delivery(&mut self) -> Parts<'_, Self, impl Transport, impl Policies> {
        Parts {
            transports: chain![self.mqtt],
            policies: chain![self.push, self.pull],
            qos_handler: &mut self.qos,
            groups: &mut self.shared,
            boundaries: None,
        }
    }

    #[inline(always)]
    fn cores(&mut self) -> impl Core {
        chain![self.channel, self.topic, self.content]
    }

    #[inline(always)]
    fn services(&mut self) -> impl Service {
        chain![
            self.mqtt, self.content, self.pull, self.qos, self.sessions, self.retained,
            self.disk, self.auth
        ]
    }

    #[inline(always)]
    fn validators(&mut self) -> impl Validator {
        chain![self.retained]
    }

    #[inline(always)]
    fn replays(&mut self) -> impl Replay {
        chain![self.retained]
    }

    #[inline(always)]
    fn commands(&mut self) -> impl Commands {
        chain![self.pull, self.disk, self.auth]
    }

    #[inline(always)]
    fn selector(&mut self) -> Option<&mut dyn Selector> {
        Some(&mut self.content)
    }

    #[inline(always)]
    fn mailboxes(&mut self) -> Option<&mut dyn Mailboxes> {
        Some(&mut self.pull)
    }

    fn authenticators(&mut self) -> Vec<&mut dyn Authenticator> {
        vec![& mut self.auth]
    }

    const REGISTRY: Registry = Registry {
        product: "rich",
        product_version: "",
        version: "0.1.0",
        features: &[
            "mqtt",
            "channel",
            "topic",
            "content",
            "json",
            "sql",
            "push",
            "pull",
            "shared",
            "qos",
            "sessions",
            "retained",
            "disk",
            "auth",
            "acl",
        ],
        provided: &[
            (Kind::Capability, "wildcards"),
            (Kind::Language, "sql"),
            (Kind::Policy, "push"),
            (Kind::Command, "mailbox.poll"),
            (Kind::Command, "mailbox.ack"),
            (Kind::Command, "mailbox.list"),
            (Kind::Command, "mailbox.delete"),
            (Kind::Command, "mailbox.start"),
            (Kind::Command, "mailbox.stop"),
            (Kind::Policy, "pull"),
            (Kind::Capability, "shared subscriptions"),
            (Kind::Capability, "acknowledgements"),
            (Kind::Capability, "persistent sessions"),
            (Kind::Capability, "retained messages"),
            (Kind::Command, "store.backup"),
            (Kind::Command, "auth.token"),
            (Kind::Command, "auth.add-user"),
            (Kind::Command, "auth.end-session"),
        ],
        absent: concat!(
            "typed,command,types.list,types.schema\n", "cesql,language,cesql\n",
            "etcl,language,etcl\n", "xml,language,xml\n", "tree,command,tree.schema\n",
            "tree,language,tree\n", "sequence,operator,sequence,silence\n",
            "window,operator,window\n", "changed,operator,changed\n",
            "alarm,operator,alarm\n", "batch,policy,batch\n",
            "conflate,policy,conflate\n", "priority,policy,priority\n",
            "webhook,command,webhook.retry\n", "postgres,command,postgres.retry\n",
            "scopes,command,scope.list,scope.create,scope.change,scope.move,scope.delete,scope.apply,scope.open,scope.join,scope.leave,scope.close\n",
            "history,capability,history\n", "history,command,history.read\n",
            "sources,command,sources.register,sources.unregister,sources.browse,sources.history\n",
            "demand,command,demand.check\n",
            "space,command,space.write,space.read,space.take,space.contents,space.begin,space.commit,space.rollback\n",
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

    const TOOLS: &'static [ToolEntry<Settings>] = &[
        ToolEntry {
            name: <disk::Disk as Tool<_>>::FLAG,
            help: <disk::Disk as Tool<_>>::HELP,
            run: |settings, value| disk::Disk::run(&settings.disk, value),
        },
        ToolEntry {
            name: <auth::Auth as Tool<_>>::FLAG,
            help: <auth::Auth as Tool<_>>::HELP,
            run: |settings, value| auth::Auth::run(&settings.auth, value),
        },
    ];

    const RELOADED: Option<&'static [&'static str]> = Some(
        &["auth.password-file", "acl.file"],
    );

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
        let mut json = <json::Json as Feature<_>>::new(&(), env)?;
        env.add_format("json", json);
        let mut sql = <sql::Sql as Feature<_>>::new(&(), env)?;
        env.add_language("sql", sql);
        let mut mqtt = <mqtt::Mqtt as Feature<_>>::new(&settings.mqtt, env)?;
        let mut channel = <channel::Channel as Feature<_>>::new(&(), env)?;
        let mut topic = <topic::Topic as Feature<_>>::new(&(), env)?;
        let mut content = <content::Content as Feature<_>>::new(&settings.content, env)?;
        let mut push = <push::Push as Feature<_>>::new(&(), env)?;
        let mut pull = <pull::Pull as Feature<_>>::new(&settings.pull, env)?;
        let mut shared = <shared::Shared as Feature<_>>::new(&(), env)?;
        let mut qos = <qos::Qos as Feature<_>>::new(&settings.qos, env)?;
        let mut sessions = <sessions::Sessions as Feature<
            _,
        >>::new(&settings.sessions, env)?;
        let mut retained = <retained::Retained as Feature<_>>::new(&(), env)?;
        let mut disk = <disk::Disk as Feature<_>>::new(&settings.disk, env)?;
        let mut auth = <auth::Auth as Feature<_>>::new(&settings.auth, env)?;
        let mut acl = <acl::Acl as Feature<_>>::new(&settings.acl, env)?;
        env.add_authorizer("acl", acl.clone());
        Ok(Self {
            mqtt,
            channel,
            topic,
            content,
            push,
            pull,
            shared,
            qos,
            sessions,
            retained,
            disk,
            auth,
            acl,
        })
    }

    fn reload(
        &mut self,
        settings: &Settings,
        cx: &mut Context<'_>,
    ) -> Vec<Result<(), StartError>> {
        Vec::from([
            Reload::reload(&mut self.auth, &settings.auth, cx),
            Reload::reload(&mut self.acl, &settings.acl, cx),
        ])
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
