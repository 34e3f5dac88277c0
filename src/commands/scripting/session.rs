//! A script while it runs: which commands it may call, and what other clients are told meanwhile.

use std::time::Duration;

use rand::Rng as _;

use crate::commands::prelude::*;
use crate::commands::{Listed, Services};
use crate::config::LogLevel;
use crate::engine::{ClientId, Conditions, Context, Core, Ending, OwnedRequest, Reader, Request};
use crate::keyspace::Keyspace;
use crate::script::{self, Flags, Handle, Invocation, Kind};
use crate::sys::{Ticks, UnixMicros};

const NOT_BUSY: Error = Error::new("NOTBUSY No scripts in execution right now.");
const UNKILLABLE: Error = Error::new(
    "UNKILLABLE Sorry the script already executed write commands against the dataset. You can either wait \
     the script termination or kill the server in a hard way using the SHUTDOWN NOSAVE command.",
);
const NEEDS_MEMORY: Error =
    Error::new("OOM allow-oom flag is not set on the script, can not run it when used memory > 'maxmemory'");
const NEEDS_PRIMARY: Error = Error::new(
    "MASTERDOWN Link with MASTER is down, replica-serve-stale-data is set to 'no' and 'allow-stale' flag is \
     not set on the script.",
);
const WRITES_ON_REPLICA: Error =
    Error::new("READONLY Can not run script with write flag on readonly replica");

pub struct Program<'a> {
    pub kind: Kind,
    pub name: &'a [u8],
    pub code: Handle,
    /// `None` for a script without a shebang, which is judged by each command that it calls.
    pub flags: Option<Flags>,
}

/// What other commands can see of the running script.
pub struct Running {
    pub kind: Kind,
    pub started: Ticks,
    pub time: Option<UnixMicros>,
    /// The request that runs it. It is copied only once other clients are let in.
    pub request: Option<OwnedRequest>,
    has_written: bool,
    is_killed: bool,
}

struct Session<'a> {
    context: Context<'a, Services>,
    client: ClientId,
    args: &'a [&'a [u8]],
    name: &'a [u8],
    flags: Flags,
}

pub fn busy_error(kind: Kind) -> Error {
    Error::new(match kind {
        Kind::Script => {
            "BUSY Redis is busy running a script. You can only call SCRIPT KILL or SHUTDOWN NOSAVE."
        }
        Kind::Function => {
            "BUSY Redis is busy running a script. You can only call FUNCTION KILL or SHUTDOWN NOSAVE."
        }
    })
}

pub fn run(call: &mut Call, program: Program, key_count: usize) -> Outcome {
    let Program { kind, name, code, .. } = program;
    let flags = admit(call, program.flags)?;
    let (client, args, selected) = (call.client, call.args, call.db.selected());
    let listed = call.command;
    call.nested().0.show_to_monitors(client, listed, args);
    call.core.observers.script_client = Some(client);
    let scripting = &mut call.services.scripting;
    let started = call.core.timer.last_reading();
    scripting.running =
        Some(Running { kind, started, time: None, request: None, has_written: false, is_killed: false });
    let interpreter = scripting.interpreter(kind);
    let mut vm = interpreter.vm.take().expect("it has compiled the code");
    interpreter.heap_bytes_when_lent = vm.heap_bytes();

    let invocation = Invocation { code, keys: &args[3..][..key_count], args: &args[3 + key_count..] };
    let ending = vm.run(invocation, &mut Session { context: call.nested().0, client, args, name, flags });
    let is_error = ending.reply(name, call.reply, &mut call.core.stats);

    call.core.stats.commands[call.command.id.index()].failed += u64::from(is_error);
    call.services.scripting.interpreter(kind).vm = Some(vm);
    (call.services.scripting.running, call.core.observers.script_client) = (None, None);
    call.core.stream.exclude(Reader::empty());
    call.select(selected);
    Ok(())
}

/// Checks what a script has declared, and returns the flags that it runs under.
fn admit(call: &Call, declared: Option<Flags>) -> Result<Flags, Error> {
    let is_read_only = call.command.flags.contains(ReadOnly);
    let rules = rules_for(call.core, call.db);
    match declared {
        None if rules.contains(Conditions::STALE) => Err(Error::STALE),
        Some(flags) if rules.contains(Conditions::STALE) && !flags.contains(Flags::ALLOW_STALE) => {
            Err(NEEDS_PRIMARY)
        }
        None if is_read_only => Ok(Flags::NO_WRITES),
        None => Ok(Flags::empty()),
        Some(flags) if flags.contains(Flags::NO_WRITES) => Ok(flags),
        Some(_) if rules.contains(Conditions::READ_ONLY) => Err(WRITES_ON_REPLICA),
        Some(_)
            if rules.contains(Conditions::DISK_ERROR)
                && let Some(error) = &call.core.disk_error =>
        {
            Err(error.clone())
        }
        Some(_) if is_read_only => {
            Err(Error::new("ERR Can not execute a script with write flag using *_ro command."))
        }
        Some(_) if rules.contains(Conditions::TOO_FEW_REPLICAS) => Err(Error::TOO_FEW_REPLICAS),
        Some(flags) if !flags.contains(Flags::ALLOW_OOM) && is_out_of_memory(call.core, rules) => {
            Err(NEEDS_MEMORY)
        }
        Some(flags) => Ok(flags),
    }
}

/// Before Redis 7, whole scripts went to logs and replicas, and nothing may refuse those.
fn rules_for(core: &Core, db: &Keyspace) -> Conditions {
    if db.is_replaying() { Conditions::empty() } else { core.conditions }
}

fn is_out_of_memory(core: &Core, rules: Conditions) -> bool {
    rules.contains(Conditions::MEMORY_LIMIT) && core.memory.is_exhausted
}

fn write_refusal(core: &Core, rules: Conditions) -> Option<Error> {
    match rules {
        _ if rules.contains(Conditions::READ_ONLY) => Some(Error::READ_ONLY),
        _ if rules.contains(Conditions::DISK_ERROR) => core.disk_error.clone(),
        _ => rules.contains(Conditions::TOO_FEW_REPLICAS).then_some(Error::TOO_FEW_REPLICAS),
    }
}

pub fn kill(call: &mut Call, kind: Kind) -> Outcome {
    match call.services.scripting.running.as_mut().ok_or(NOT_BUSY)? {
        running if running.has_written => return Err(UNKILLABLE),
        running if running.kind != kind => return Err(busy_error(running.kind)),
        running => running.is_killed = true,
    }
    call.reply.ok();
    Ok(())
}

impl Session<'_> {
    fn running(&mut self) -> &mut Running {
        self.context.services.scripting.running.as_mut().expect("it lasts as long as the session")
    }

    /// The rules, in the order in which Redis applies them.
    fn permit(&mut self, listed: Option<&Listed>, request: Request) -> Outcome {
        let listed = listed.ok_or(Error::new("ERR Unknown Redis command called from script"))?;
        if !listed.command.accepts(request.args.len()) {
            return Err(Error::new("ERR Wrong number of args calling Redis command from script"));
        }
        if listed.command.handler.is_none() {
            return Err(Error::new("ERR Unknown Redis command called from script"));
        }
        let (flags, allows_any) = (listed.flags, self.context.services.scripting.allows_any_command);
        if flags.contains(NoScript) && (!allows_any || listed.group == Group::Scripting) {
            return Err(Error::new("ERR This Redis command is not allowed from script"));
        }
        let rules = rules_for(self.context.core, self.context.db);
        if rules.contains(Conditions::STALE) && !flags.contains(Stale) {
            return Err(Error::new("ERR Can not execute the command on a stale replica"));
        }
        self.context.authorize_in_script(self.client, request)?;
        if self.flags.contains(Flags::NO_WRITES) && (flags.contains(Write) || flags.contains(MayReplicate)) {
            return Err(Error::new("ERR Write commands are not allowed from read-only scripts."));
        }
        // Once a script has written, stopping it half-way would be worse than letting it go on.
        if self.running().has_written {
            return Ok(());
        }
        if let Some(error) = flags.contains(Write).then(|| write_refusal(self.context.core, rules)).flatten()
        {
            return Err(error);
        }
        if flags.contains(DenyOom)
            && !self.flags.contains(Flags::ALLOW_OOM)
            && is_out_of_memory(self.context.core, rules)
        {
            return Err(Error::OUT_OF_MEMORY);
        }
        self.running().has_written = flags.contains(Write);
        Ok(())
    }

    /// Whether the script has run for so long that other clients must be answered.
    fn is_overdue(&mut self) -> bool {
        if self.running().request.is_some() {
            return true;
        }
        let (started, core) = (self.running().started, &mut *self.context.core);
        let elapsed = core.timer.rate().duration(core.timer.read() - started);
        let threshold = Duration::from_millis(core.config.busy_reply_threshold);
        if (threshold.is_zero() || elapsed < threshold) && !self.context.host.is_shutting_down() {
            return false;
        }
        let (name, millis) = (String::from_utf8_lossy(self.name), elapsed.as_millis());
        core.log.warning(format_args!(
            "Slow script detected: {name} is still running after {millis} milliseconds"
        ));
        self.running().request = Some(OwnedRequest::new(self.args, None));
        true
    }
}

impl script::Host for Session<'_> {
    fn execute(&mut self, args: &[&[u8]], reply: &mut Reply) {
        let table = self.context.table;
        let request = Request::new(args, table);
        let Err(error) = self.permit(request.command.map(|id| &table[id]), request) else {
            // The script's own time is not the command's.
            self.context.core.timer.read();
            return self.context.execute_at_once(self.client, request, reply);
        };
        self.context.core.stats.report_refusal(request.command, &error, reply);
    }

    fn permits(&mut self, args: &[&[u8]]) -> Result<bool, &'static str> {
        let listed =
            self.context.table.lookup_args(args).ok_or("Invalid command passed to redis.acl_check_cmd()")?;
        if listed.command.accepts(args.len()) {
            let user = self.context.core.clients[self.client].restrictions();
            Ok(user.is_none_or(|user| user.check(listed, args).is_ok()))
        } else {
            Err("Wrong number of args for redis.acl_check_cmd()")
        }
    }

    fn exclude(&mut self, readers: Reader) {
        self.context.core.stream.exclude(readers);
    }

    fn log(&mut self, level: LogLevel, message: &str) {
        self.context.core.log.at(level, message);
    }

    fn random(&mut self) -> u32 {
        self.context.core.rng.next_u32()
    }

    fn poll(&mut self) -> Option<&'static str> {
        if self.is_overdue() {
            let error = busy_error(self.running().kind);
            self.context.serve_others_meanwhile(self.client, error);
        }
        if self.running().is_killed {
            self.context.core.log.notice("A script was killed by a client");
            return Some("Script killed by user with SCRIPT KILL...");
        }
        if self.running().request.is_some() && self.context.host.is_shutting_down() {
            // An enclosing transaction must not report writes that will never be logged.
            self.context.core.clients.end(self.client, Ending::AtOnce);
            return Some("The server is shutting down");
        }
        None
    }
}
