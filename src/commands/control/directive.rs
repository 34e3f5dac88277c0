//! Doing what a test asks of the server.

use std::fmt::Display;
use std::time::Duration;

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use super::Checkpoint;
use crate::collections::Glob;
use crate::commands::{self, Services};
use crate::config::SETTINGS;
use crate::engine::{self, ClientId, Clock, Core, Error, Fault, Outcome, Rig, Stats, Symptom};
use crate::replication;
use crate::sys::UnixMicros;

type Context<'a> = engine::Context<'a, Services>;

#[derive(Debug)]
pub enum Directive {
    Freeze,
    Resume,
    Advance(Duration),
    /// To this long after the Unix epoch.
    SetTime(Duration),
    Seed(u64),
    Inject(Fault),
    ClearFaults,
    TakeDown(Option<Duration>),
    BringUp,
    Reset,
    Checkpoint(Box<[u8]>),
    RollBack(Box<[u8]>),
}

const NO_RIG: Error = Error::new("ERR this server cannot be controlled");
const MID_COMMAND: Error = Error::new("ERR a server cannot be controlled from within another command");
const TOO_LATE: Error = Error::new("ERR the clock cannot go beyond the year 9999");
const NO_ERROR_CODE: Error = Error::new("ERR an error starts with its code, such as ERR or OOM");

/// `caller` is the client that has asked, if one has.
pub fn obey(context: &mut Context, directive: Directive, caller: Option<ClientId>) -> Outcome {
    if context.core.is_mid_command() {
        return Err(MID_COMMAND);
    }
    let (real, rig) = (UnixMicros::now(), rig(context)?);
    match directive {
        Directive::Freeze => rig.clock().freeze(real),
        Directive::Resume => rig.clock().resume(real),
        Directive::Advance(step) => {
            let time = later(rig.clock().read(real), step)?;
            rig.clock().set(time, real);
            context.catch_up_with_clock(caller);
        }
        Directive::SetTime(since_epoch) => {
            rig.clock().set(later(UnixMicros(0), since_epoch)?, real);
            context.catch_up_with_clock(caller);
        }
        Directive::Seed(seed) => {
            context.core.rng = SmallRng::seed_from_u64(seed);
            context.db.usage.seed(context.core.rng.next_u64());
        }
        Directive::Inject(fault) => inject(context, fault)?,
        Directive::ClearFaults => context.clear_faults(),
        Directive::TakeDown(duration) => {
            rig.stop_listening(duration);
            context.expel_all_but(caller);
        }
        Directive::BringUp => bring_up(context)?,
        Directive::Reset => reset(context, caller)?,
        Directive::Checkpoint(name) => Checkpoint::take(context, name),
        Directive::RollBack(name) => {
            Checkpoint::roll_back(context, &name)?;
            // A frozen clock would never bring the sweep that finds the fields which have expired since.
            context.catch_up_with_clock(caller);
        }
    }
    context.read_clock();
    Ok(())
}

fn rig<'a>(context: &'a mut Context) -> Result<&'a mut dyn Rig, Error> {
    context.host.rig().ok_or(NO_RIG)
}

fn later(time: UnixMicros, step: Duration) -> Result<UnixMicros, Error> {
    let micros = i64::try_from(step.as_micros()).ok().and_then(|step| time.0.checked_add(step));
    micros.map(UnixMicros).filter(|&time| time <= Clock::LATEST).ok_or(TOO_LATE)
}

/// A fault that could never strike would let a test pass for the wrong reason.
fn inject(context: &mut Context, fault: Fault) -> Outcome {
    let commands = Glob::ignoring_case(&fault.commands);
    if !context.table.all().iter().any(|listed| commands.matches(listed.full_name.as_bytes())) {
        return Err(Error::quoting("ERR no command matches '", &fault.commands, "'"));
    }
    if matches!(&fault.symptom, Symptom::Error(error) if error.code().is_empty()) {
        return Err(NO_ERROR_CODE);
    }
    context.inject(fault);
    Ok(())
}

fn bring_up(context: &mut Context) -> Outcome {
    let rig = context.host.rig().ok_or(NO_RIG)?;
    rig.listen_again(&context.core.config).map_err(failure)
}

/// Puts a new engine in the place of the old, so that no part of the state can be overlooked. Only the
/// table of clients carries over, because the host refers to it.
fn reset(context: &mut Context, caller: Option<ClientId>) -> Outcome {
    // The files that the settings name may have changed, so what can fail comes first.
    let config = rig(context)?.first_config().clone();
    let mut new =
        commands::engine(config, *context.db.hasher(), commands::unpredictable_rng()).map_err(failure)?;
    bring_up(context)?;
    let names = Vec::from_iter(SETTINGS.iter().map(|setting| setting.name.as_bytes()));
    context.host.reconfigure(&context.core.config, &new.core.config, &names).map_err(failure)?;

    *rig(context)?.clock() = Clock::REAL;
    replication::set_primary(context, None);
    context.expel_all_but(caller);
    caller.into_iter().for_each(|caller| context.clear_modes(caller));
    context.core.clients.release_replies();

    std::mem::swap(&mut new.core.clients, &mut context.core.clients);
    new.core.stats = Stats::new(context.table.all().len(), context.host.traffic());
    new.core.memory.startup_bytes = context.core.memory.startup_bytes;
    new.db.select(context.db.selected());
    (*context.db, *context.core, *context.services) = (new.db, new.core, new.services);

    caller.into_iter().for_each(|caller| renew_log_in(context.core, caller));
    context.catch_up_with_clock(caller);
    context.services.persistence.snapshots.last_saved = context.db.now();
    Services::follow_settings(context);
    Ok(())
}

/// A client stays logged in if the new engine has a user of that name too.
fn renew_log_in(core: &mut Core, client: ClientId) {
    let namesake = core.clients[client].user().and_then(|user| core.users.get(user.name()));
    match namesake.filter(|user| user.is_enabled()).cloned() {
        None => core.log_out(client),
        user => core.clients[client].set_user(user),
    }
}

fn failure(reason: impl Display) -> Error {
    format!("ERR {reason}").into()
}
