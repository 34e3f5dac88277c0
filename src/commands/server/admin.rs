//! Settings, the time, and stopping.

use crate::commands::Services;
use crate::commands::prelude::*;
use crate::commands::replication::waiting::block_without_keys;
use crate::commands::support::{help, tips};
use crate::config::{Flags, Permission, Scope, Setting, ShutdownOptions};
use crate::engine::command::Flag;
use crate::engine::{Conditions, Ending, Services as _, Stats, Stopping};
use crate::keyspace::KeyspaceStats;
use crate::persistence::replace_file;
use crate::replication::shutdown;

pub const ADMIN: &[Flag] = &[Admin, NoScript, Loading, Stale];

pub const FAMILY: Family = Family {
    group: Group::Server,
    commands: &[
        Command::container("config").subcommands(CONFIG).docs("2.0.0", "", "Reads and changes settings."),
        Command::new("time", 1, time).flags(&[Loading, Stale, Fast]).tips(&[tips::VARYING_OUTPUT]).docs(
            "2.6.0",
            "",
            "Returns the server's clock, in seconds and microseconds.",
        ),
        Command::new("shutdown", -1, shutdown)
            .flags(&[Admin, NoScript, Loading, Stale, NoMulti, AllowBusy])
            .docs("1.0.0", "[NOSAVE|SAVE] [NOW] [FORCE] [ABORT]", "Stops the server."),
    ],
};

const CONFIG: &[Command] = &[
    Command::new("get", -3, config_get).flags(ADMIN).docs(
        "2.0.0",
        "parameter...",
        "Returns the settings whose names match any of the patterns.",
    ),
    Command::new("set", -4, config_set)
        .flags(ADMIN)
        .secrets(secret_values)
        .tips(&[tips::ALL_NODES, tips::ALL_SUCCEEDED])
        .docs("2.0.0", "<parameter value>...", "Changes settings: all of them, or none."),
    Command::new("resetstat", 2, config_resetstat)
        .flags(ADMIN)
        .tips(&[tips::ALL_NODES, tips::ALL_SUCCEEDED])
        .docs("2.0.0", "", "Sets the counters of INFO back to zero."),
    Command::new("rewrite", 2, |call| config_rewrite(call, Scope::Changed))
        .flags(ADMIN)
        .tips(&[tips::ALL_NODES, tips::ALL_SUCCEEDED])
        .docs("2.8.0", "", "Writes the present settings to the configuration file, keeping its comments."),
    help::command("5.0.0"),
];

const FIXED_WHILE_LOADING: [&str; 2] = ["dir", "repl-diskless-load"];

const NO_CONFIG_FILE: Error = Error::new("ERR The server is running without a config file");
const NO_SHUTDOWN_TO_ABORT: Error = Error::new("ERR No shutdown in progress.");

/// Whether a setting such as `enable-debug-command` lets this client through.
pub fn permits(permission: Permission, call: &Call) -> bool {
    match permission {
        Permission::No => false,
        Permission::Yes => true,
        Permission::Local => call.core.clients[call.client].peer.is_local(),
    }
}

fn config_get(call: &mut Call) -> Outcome {
    let settings = call.core.config.get(&call.args[2..]);
    call.reply.map(settings.len());
    for (name, value) in settings {
        call.reply.field(&name).bulk(value);
    }
    Ok(())
}

/// Even one that follows a misspelt name or a missing value.
fn secret_values(args: &[&[u8]]) -> Vec<usize> {
    let is_secret = |name| Setting::find(name).map(|(_, setting)| setting.flags.contains(Flags::SECRET));
    let hides_next = |index: usize| is_secret(args[index]).unwrap_or(index.is_multiple_of(2));
    (3..args.len()).filter(|&index| hides_next(index - 1)).collect()
}

fn config_set(call: &mut Call) -> Outcome {
    let (pairs, []) = call.args[2..].as_chunks() else { return Err(Error::SYNTAX) };
    let pairs: Vec<_> = pairs.iter().map(|&[name, value]| (name, value)).collect();
    let names: Vec<_> = pairs.iter().map(|&(name, _)| name).collect();
    let concerns_loading =
        |name: &&[u8]| Setting::find(name).is_some_and(|(name, _)| FIXED_WHILE_LOADING.contains(&name));
    if call.core.conditions.intersects(Conditions::LOADING | Conditions::LOADING_ASIDE)
        && names.iter().any(concerns_loading)
    {
        return Err(Error::LOADING);
    }
    let old = &call.core.config;
    let new = old
        .with_changes(&pairs, permits(old.enable_protected_configs, call))
        .and_then(|new| call.host.reconfigure(old, &new, &names).map(|()| new))
        .map_err(|error| format!("ERR {error}"))?;
    let has_new_password = old.requirepass != new.requirepass;
    call.db.configure(&new);
    call.core.set_config(new);
    if has_new_password {
        super::acl::follow_requirepass(call);
    }
    call.update_listeners();
    Services::follow_settings(&mut call.nested().0);
    call.reply.ok();
    Ok(())
}

pub fn config_rewrite(call: &mut Call, scope: Scope) -> Outcome {
    let path = call.core.config.source.as_ref().ok_or(NO_CONFIG_FILE)?;
    let users = call.core.users.to_settings(&call.core.config).map_err(|line| {
        format!(
            "ERR Rewriting config file: {}",
            line.fault("this user has been deleted, and would come back")
        )
    })?;
    let text = call.core.config.rewritten(path, &users, scope);
    if let Err(error) = text.and_then(|text| replace_file(path, &text)) {
        call.core.log.warning(format_args!("CONFIG REWRITE failed: {error}"));
        return Err(format!("ERR Rewriting config file: {error}").into());
    }
    call.core.log.notice("CONFIG REWRITE executed with success.");
    call.reply.ok();
    Ok(())
}

fn config_resetstat(call: &mut Call) -> Outcome {
    call.core.stats = Stats::new(call.table.all().len(), call.host.traffic());
    call.db.stats = KeyspaceStats::default();
    call.db.disposal.reset_count();
    (call.core.defrag.moved, call.core.defrag.kept, call.core.defrag.time) = Default::default();
    call.services.persistence.reset_counts();
    call.services.replication.stats = Default::default();
    call.reply.ok();
    Ok(())
}

fn time(call: &mut Call) -> Outcome {
    let micros = call.services.scripting.steady_time(call.host.now()).0;
    call.reply.array(2);
    call.reply.bulk_integer(micros / 1_000_000);
    call.reply.bulk_integer(micros % 1_000_000);
    Ok(())
}

fn shutdown(call: &mut Call) -> Outcome {
    let words: Vec<Keyword> = call.args[1..].iter().map(|word| Keyword::new(word)).collect();
    let count = |name: &str| words.iter().filter(|word| ***word == *name.as_bytes()).count();
    let counts @ [no_save, save, now, force, abort] = ["NOSAVE", "SAVE", "NOW", "FORCE", "ABORT"].map(count);
    if counts.iter().sum::<usize>() < words.len()
        || no_save > 0 && save > 0
        || (1..words.len()).contains(&abort)
    {
        return Err(Error::SYNTAX);
    }
    if abort > 0 {
        return abort_shutdown(call);
    }
    let (serial, pending) = (call.client().serial, &call.services.replication.shutdown);
    if pending.as_ref().is_some_and(|pending| pending.askers.contains(&serial)) {
        block_without_keys(call);
        return Ok(());
    }
    if no_save == 0
        && let Some(error) = call.core.busy_error()
    {
        return Err(error);
    }
    call.core.log.warning("User requested shutdown...");
    let mut options = ShutdownOptions::empty();
    options.set(ShutdownOptions::NOSAVE, no_save > 0);
    options.set(ShutdownOptions::SAVE, save > 0);
    options.set(ShutdownOptions::FORCE, force > 0);
    options.set(ShutdownOptions::NOW, now > 0);
    match Services::prepare_to_stop(&mut call.nested().0, options) {
        Stopping::Ready => {
            call.core.clients.end(call.client, Ending::AfterReplies);
            call.host.shut_down();
        }
        Stopping::Later => {
            call.services.replication.shutdown.iter_mut().for_each(|pending| pending.askers.push(serial));
            block_without_keys(call);
        }
        Stopping::NotYet | Stopping::Refused => return Err(shutdown::FAILED),
    }
    Ok(())
}

fn abort_shutdown(call: &mut Call) -> Outcome {
    if !shutdown::cancel(&mut call.nested().0) {
        return Err(NO_SHUTDOWN_TO_ABORT);
    }
    call.core.log.notice("Shutdown manually aborted.");
    call.reply.ok();
    Ok(())
}
