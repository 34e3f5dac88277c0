//! `CONFIG`: reading and changing the settings.

use crate::commands::Services;
use crate::commands::prelude::*;
use crate::commands::support::privilege::{ADMIN, permits};
use crate::commands::support::{help, tips};
use crate::config::{Flags, Scope, Setting};
use crate::engine::{Conditions, Stats};
use crate::keyspace::KeyspaceStats;
use crate::persistence::replace_file;

pub const FAMILY: Family = Family {
    group: Group::Server,
    commands: &[Command::container("config").subcommands(CONFIG).docs(
        "2.0.0",
        "",
        "Reads and changes settings.",
    )],
};

const CONFIG: &[Command] = &[
    Command::new("get", -3, get).flags(ADMIN).docs(
        "2.0.0",
        "parameter...",
        "Returns the settings whose names match any of the patterns.",
    ),
    Command::new("set", -4, set)
        .flags(ADMIN)
        .secrets(secret_values)
        .tips(&[tips::ALL_NODES, tips::ALL_SUCCEEDED])
        .docs("2.0.0", "<parameter value>...", "Changes settings: all of them, or none."),
    Command::new("resetstat", 2, resetstat).flags(ADMIN).tips(&[tips::ALL_NODES, tips::ALL_SUCCEEDED]).docs(
        "2.0.0",
        "",
        "Sets the counters of INFO back to zero.",
    ),
    Command::new("rewrite", 2, |call| rewrite(call, Scope::Changed))
        .flags(ADMIN)
        .tips(&[tips::ALL_NODES, tips::ALL_SUCCEEDED])
        .docs("2.8.0", "", "Writes the present settings to the configuration file, keeping its comments."),
    help::command("5.0.0"),
];

const FIXED_WHILE_LOADING: [&str; 2] = ["dir", "repl-diskless-load"];

const NO_CONFIG_FILE: Error = Error::new("ERR The server is running without a config file");

fn get(call: &mut Call) -> Outcome {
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

fn set(call: &mut Call) -> Outcome {
    let (pairs, []) = call.args[2..].as_chunks() else { return Err(Error::SYNTAX) };
    let pairs: Vec<_> = pairs.iter().map(|&[name, value]| (name, value)).collect();
    let names: Vec<_> = pairs.iter().map(|&(name, _)| name).collect();
    let concerns_loading =
        |name: &&[u8]| Setting::find(name).is_some_and(|(name, _)| FIXED_WHILE_LOADING.contains(&name));
    if call.core.conditions.intersects(Conditions::ANY_LOADING) && names.iter().any(concerns_loading) {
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

pub fn rewrite(call: &mut Call, scope: Scope) -> Outcome {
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

fn resetstat(call: &mut Call) -> Outcome {
    call.core.stats = Stats::new(call.table.all().len(), call.host.traffic());
    call.db.stats = KeyspaceStats::default();
    call.db.disposal.reset_count();
    (call.core.defrag.moved, call.core.defrag.kept, call.core.defrag.time) = Default::default();
    call.services.persistence.reset_counts();
    call.services.replication.stats = Default::default();
    call.reply.ok();
    Ok(())
}
