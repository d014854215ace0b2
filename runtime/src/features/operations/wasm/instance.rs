//! One instance of a module in `wasmi`, within its fuel and memory.

use std::cell::{Cell, RefCell};
use std::{fmt, mem};

use wasmi::{
    Caller, CompilationMode, Config, Engine, Error, Linker, Memory, Store, StoreLimits,
    StoreLimitsBuilder, TrapCode, TypedFunc, TypedResumableCall, Val,
};

use crate::query::wasm::{Ask, Call, Reader, Writer};
use crate::query::work::{self, Work};

/// The module name of the imports, and the name of the manifest's section.
pub(super) const NAMESPACE: &str = "brokersmith";
const ENTRY: &str = "brokersmith_call";
/// What a question costs, beside a unit for each byte of it and its answer. Fuel thus also bounds
/// what one call can make the broker do.
const FUEL_PER_ASK: u64 = 500;
/// So much fuel takes about as long as a step of a filter.
const FUEL_PER_STEP: u64 = 32;
/// Making an instance takes about as long as so much fuel, and a unit for each four bytes of memory.
pub(super) const FUEL_PER_START: u64 = 100_000;
const MOST_TABLE_ELEMENTS: usize = 100_000;
/// A larger buffer is not kept for the next message.
const MOST_KEPT: usize = 64 << 10;

/// What one instance may use.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub fuel: u64,
    pub memory: u64,
}

/// Why a call has no reply.
#[derive(Clone, Debug)]
pub(super) enum Failure {
    OutOfFuel,
    OutOfMemory,
    /// It has panicked, or broken a rule of WebAssembly.
    Trap(String),
    /// A message is not of the interface, or has no place in this call.
    Unreadable,
    /// It has not been run, since its failures for the same event have taken too much time.
    Skipped,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error.as_trap_code() {
            Some(TrapCode::OutOfFuel) => Self::OutOfFuel,
            Some(TrapCode::GrowthOperationLimited) => Self::OutOfMemory,
            _ => Self::Trap(one_line(&error.to_string())),
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::OutOfFuel => "it ran for longer than `wasm.fuel` allows",
            Self::OutOfMemory => "it needs more than `wasm.memory`",
            Self::Trap(cause) => cause,
            Self::Unreadable => "it sent a message that the interface does not allow",
            Self::Skipped => "it has failed too often for one event",
        })
    }
}

/// Answers a plug-in's question, or gives `None` for one that has no place in the call.
pub(super) type Answers<'a> = dyn FnMut(Ask, &mut Reader<'_>, &mut Writer) -> Option<()> + 'a;

/// What the imports work on.
struct Host {
    limits: StoreLimits,
    memory: Option<Memory>,
    /// The call or the answer that `read` fetches.
    waiting: Writer,
    /// The address and length of the question at which the module is suspended.
    asked: Option<(u32, u32)>,
}

pub(super) struct Instance {
    /// It is not borrowed while a question is answered, which may call this instance again.
    store: RefCell<Store<Host>>,
    entry: TypedFunc<u32, u64>,
    memory: Memory,
    fuel: u64,
    /// After a failure its state may be half changed.
    is_broken: Cell<bool>,
}

/// Validates and translates a module. Each has its own engine, since that never frees code.
pub(super) fn compile(bytes: &[u8]) -> Result<wasmi::Module, String> {
    if !bytes.starts_with(b"\0asm") {
        return Err("it is no WebAssembly module".to_owned());
    }
    let mut config = Config::default();
    config.consume_fuel(true).compilation_mode(CompilationMode::Eager);
    let module = wasmi::Module::new(&Engine::new(&config), bytes)
        .map_err(|error| format!("it is malformed: {}", one_line(&error.to_string())))?;
    if let Some(import) = module.imports().find(|it| it.module() != NAMESPACE) {
        return Err(format!(
            "it imports {:.200?}, but a module has no files, network or clock",
            [import.module(), import.name()].join(".")
        ));
    }
    Ok(module)
}

impl Instance {
    pub fn new(module: &wasmi::Module, Limits { fuel, memory }: Limits) -> Result<Self, Failure> {
        let needed = module.get_export("memory").and_then(|it| Some(it.memory()?.minimum() << 16));
        if needed.is_some_and(|needed| needed > memory) {
            return Err(Failure::OutOfMemory);
        }
        let limits = StoreLimitsBuilder::new()
            .memory_size(memory.try_into().unwrap_or(usize::MAX))
            .memories(1)
            .tables(1)
            .table_elements(MOST_TABLE_ELEMENTS)
            .trap_on_grow_failure(true);
        let host =
            Host { limits: limits.build(), memory: None, waiting: Writer::default(), asked: None };
        let mut store = Store::new(module.engine(), host);
        store.limiter(|host| &mut host.limits);
        store.set_fuel(fuel)?;
        let instance = imports(module.engine())?.instantiate_and_start(&mut store, module)?;
        let lacks = |what| Failure::Trap(format!("it does not export {what}"));
        let memory = instance.get_memory(&store, "memory").ok_or_else(|| lacks("its `memory`"))?;
        let entry = instance.get_typed_func(&store, ENTRY);
        let entry = entry.map_err(|_| lacks("`brokersmith_call(i32) -> i64`"))?;
        store.data_mut().memory = Some(memory);
        // This is where C, Zig and TinyGo run their constructors.
        if let Ok(initialize) = instance.get_typed_func::<(), ()>(&store, "_initialize") {
            initialize.call(&mut store, ())?;
        }
        Ok(Self { store: RefCell::new(store), entry, memory, fuel, is_broken: Cell::new(false) })
    }

    pub fn is_broken(&self) -> bool {
        self.is_broken.get()
    }

    /// The bytes of its memory.
    pub fn size(&self) -> u64 {
        self.memory.data_size(&*self.store.borrow()) as u64
    }

    /// Makes a call whose fields `write` gives, and has `read` take the reply.
    #[inline]
    pub fn call<T>(
        &self,
        call: Call,
        write: impl FnOnce(&mut Writer) -> &mut Writer,
        answers: &mut Answers<'_>,
        read: impl FnOnce(&mut Reader<'_>) -> Option<T>,
    ) -> Result<T, Failure> {
        {
            let mut store = self.store.borrow_mut();
            let message = &mut store.data_mut().waiting;
            message.0.clear();
            message.0.shrink_to(MOST_KEPT);
            write(message.byte(call as u8));
        }
        let outcome = self.run(answers).and_then(|reply| {
            let store = self.store.borrow();
            let reply = part(self.memory.data(&*store), (reply >> 32) as u32, reply as u32);
            reply.and_then(|it| read(&mut Reader(it))).ok_or(Failure::Unreadable)
        });
        outcome.inspect_err(|_| {
            self.is_broken.set(true);
            work::spend(Work::steps((self.cost_of_failure() / FUEL_PER_STEP) as usize));
        })
    }

    /// The fuel that the failed call has used, and that it takes to get this far with a new instance.
    pub fn cost_of_failure(&self) -> u64 {
        let left = self.store.borrow().get_fuel().unwrap_or_default();
        self.fuel - left + FUEL_PER_START + self.size() / 4
    }

    /// A question suspends the module, so that its answer can borrow from the caller.
    fn run(&self, answers: &mut Answers<'_>) -> Result<u64, Failure> {
        let mut store = self.store.borrow_mut();
        let (length, mut question) = (store.data().waiting.0.len() as u32, Vec::new());
        let mut of_answers = 0;
        store.set_fuel(self.fuel)?;
        let mut state = self.entry.call_resumable(&mut *store, length)?;
        loop {
            let fuel = store.get_fuel()?;
            let suspended = match state {
                TypedResumableCall::Finished(reply) => {
                    let own = self.fuel - fuel - of_answers;
                    work::spend(Work::steps((own / FUEL_PER_STEP) as usize));
                    return Ok(reply);
                }
                TypedResumableCall::OutOfFuel(_) => return Err(Failure::OutOfFuel),
                TypedResumableCall::HostTrap(suspended) => suspended,
            };
            let (memory, host) = self.memory.data_and_store_mut(&mut *store);
            let Some((address, length)) = host.asked.take() else {
                return Err(Failure::Trap(one_line(&suspended.host_error().to_string())));
            };
            part(memory, address, length).ok_or(Failure::Unreadable)?.clone_into(&mut question);
            let mut answer = mem::take(&mut host.waiting);
            answer.0.clear();
            drop(store);

            let (mut message, before) = (Reader(&question), work::left());
            let asked = Ask::read(&mut message);
            asked
                .and_then(|it| answers(it, &mut message, &mut answer))
                .ok_or(Failure::Unreadable)?;
            if self.is_broken() {
                return Err(Failure::Trap("its input has failed".to_owned()));
            }

            // An answer may have run filters, and other plug-ins.
            let nested = before.less(work::left()).steps.unsigned_abs() * FUEL_PER_STEP;
            let length = answer.0.len();
            let cost = (question.len() + length) as u64 + nested;
            of_answers += nested;
            store = self.store.borrow_mut();
            store.data_mut().waiting = answer;
            store.set_fuel(fuel.checked_sub(FUEL_PER_ASK + cost).ok_or(Failure::OutOfFuel)?)?;
            state = suspended.resume(&mut *store, &[Val::I32(length as i32)])?;
        }
    }
}

fn imports(engine: &Engine) -> Result<Linker<Host>, Error> {
    let mut linker = Linker::new(engine);
    linker.func_wrap(NAMESPACE, "read", read)?;
    linker.func_wrap(NAMESPACE, "ask", ask)?;
    linker.func_wrap(NAMESPACE, "fail", fail)?;
    Ok(linker)
}

fn read(mut caller: Caller<'_, Host>, address: u32) -> Result<(), Error> {
    // Copying takes time that no instruction accounts for.
    let cost = caller.data().waiting.0.len() as u64 / 64;
    caller.set_fuel(caller.get_fuel()?.saturating_sub(cost))?;
    let memory = caller.data().memory.ok_or(TrapCode::MemoryOutOfBounds)?;
    let (memory, Host { waiting, .. }) = memory.data_and_store_mut(&mut caller);
    let place = memory.get_mut(address as usize..).and_then(|it| it.get_mut(..waiting.0.len()));
    place.ok_or(TrapCode::MemoryOutOfBounds)?.copy_from_slice(&waiting.0);
    Ok(())
}

fn ask(mut caller: Caller<'_, Host>, address: u32, length: u32) -> Result<u32, Error> {
    caller.data_mut().asked = Some((address, length));
    // Any error suspends the module, and this one has no text to make.
    Err(Error::i32_exit(0))
}

fn fail(caller: Caller<'_, Host>, address: u32, length: u32) -> Result<(), Error> {
    let text =
        caller.data().memory.and_then(|it| part(it.data(&caller), address, length.min(4096)));
    Err(Error::new(String::from_utf8_lossy(text.unwrap_or(b"it gave up"))))
}

fn part(memory: &[u8], address: u32, length: u32) -> Option<&[u8]> {
    memory.get(address as usize..)?.get(..length as usize)
}

/// A module's own text, made fit for a log.
pub(super) fn one_line(text: &str) -> String {
    let words = text.split(|it: char| it.is_control() || it == ' ').filter(|it| !it.is_empty());
    format!("{:.500}", Vec::from_iter(words).join(" "))
}
