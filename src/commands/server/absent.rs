//! Cluster mode and modules, which Kermes lacks. Their commands answer as those of a Redis that has
//! neither, since clients ask, and ACL files name them.

use crate::commands::prelude::*;
use crate::commands::support::privilege::require;
use crate::commands::support::{help, tips};
use crate::engine::command::Flag;

const REFUSED: &str = "Fails, because there is no cluster mode.";
const VARYING: &[&str] = &[tips::VARYING_OUTPUT];
const ASKS: &[Flag] = &[Loading, Stale];
const ADMIN_ASKS: &[Flag] = &[Admin, Loading, Stale];
const CHANGES: &[Flag] = &[Admin, Stale, NoAsyncLoading];

const fn refused(name: &'static str, arity: i32, flags: &[Flag], since: &'static str) -> Command {
    Command::new(name, arity, |_| Err(NO_CLUSTER)).flags(flags).docs(since, usage(arity), REFUSED)
}

/// Whatever the arguments are, nothing reads them.
const fn usage(arity: i32) -> &'static str {
    if arity.abs() > 2 { "arg..." } else { "" }
}

pub const CLUSTER_FAMILY: Family = Family {
    group: Group::Cluster,
    commands: &[
        Command::container("cluster").subcommands(CLUSTER).docs("3.0.0", "", REFUSED),
        refused("asking", 1, &[Fast], "3.0.0").acl(&[Category::Connection]),
        refused("readonly", 1, &[Loading, Stale, Fast], "3.0.0").acl(&[Category::Connection]),
        refused("readwrite", 1, &[Loading, Stale, Fast], "3.0.0").acl(&[Category::Connection]),
    ],
};

const CLUSTER: &[Command] = &[
    refused("addslots", -3, CHANGES, "3.0.0"),
    refused("addslotsrange", -4, CHANGES, "7.0.0"),
    refused("bumpepoch", 2, CHANGES, "3.0.0").tips(VARYING),
    refused("count-failure-reports", 3, ADMIN_ASKS, "3.0.0").tips(VARYING),
    refused("countkeysinslot", 3, &[Stale], "3.0.0"),
    refused("delslots", -3, CHANGES, "3.0.0"),
    refused("delslotsrange", -4, CHANGES, "7.0.0"),
    refused("failover", -2, CHANGES, "3.0.0"),
    refused("flushslots", 2, CHANGES, "3.0.0"),
    refused("forget", 3, CHANGES, "3.0.0"),
    refused("getkeysinslot", 4, &[Stale], "3.0.0").tips(VARYING),
    refused("help", 2, ASKS, "5.0.0"),
    refused("info", 2, ASKS, "3.0.0").tips(VARYING),
    refused("keyslot", 3, ASKS, "3.0.0"),
    refused("links", 2, ASKS, "7.0.0").tips(VARYING),
    refused("meet", -4, CHANGES, "3.0.0"),
    refused("migration", -4, CHANGES, "8.4.0"),
    refused("myid", 2, ASKS, "3.0.0"),
    refused("myshardid", 2, ASKS, "7.2.0").tips(VARYING),
    refused("nodes", 2, ASKS, "3.0.0").tips(VARYING),
    refused("replicas", 3, ADMIN_ASKS, "5.0.0").tips(VARYING),
    refused("replicate", 3, CHANGES, "3.0.0"),
    refused("reset", -2, &[Admin, NoScript, Stale], "3.0.0"),
    refused("saveconfig", 2, CHANGES, "3.0.0"),
    refused("set-config-epoch", 3, CHANGES, "3.0.0"),
    refused("setslot", -4, CHANGES, "3.0.0"),
    refused("shards", 2, ASKS, "7.0.0").tips(VARYING),
    refused("slaves", 3, ADMIN_ASKS, "3.0.0").tips(VARYING),
    refused("slot-stats", -4, ASKS, "8.2.0").tips(&[tips::VARYING_OUTPUT, tips::ALL_SHARDS]),
    refused("slots", 2, ASKS, "3.0.0").tips(VARYING),
    refused("syncslots", -3, CHANGES, "8.4.0").tips(VARYING),
];

pub const SERVER_FAMILY: Family = Family {
    group: Group::Server,
    commands: &[
        refused("trimslots", -5, &[Write], "8.4.0").acl(&[Category::Keyspace, Category::Dangerous]),
        Command::container("module").subcommands(MODULE).docs(
            "4.0.0",
            "",
            "Tells that there are no modules.",
        ),
    ],
};

const fn manage(name: &'static str, arity: i32, since: &'static str) -> Command {
    Command::new(name, arity, refuse_module).flags(&[Admin, NoScript, NoAsyncLoading]).docs(
        since,
        usage(arity),
        "Fails, because Kermes loads no modules.",
    )
}

const MODULE: &[Command] = &[
    Command::new("list", 2, list_modules).flags(&[Admin, NoScript]).tips(&[tips::VARYING_ORDER]).docs(
        "4.0.0",
        "",
        "Returns an empty list.",
    ),
    manage("load", -3, "4.0.0"),
    manage("loadex", -3, "7.0.0"),
    manage("unload", 3, "4.0.0"),
    help::command("5.0.0"),
];

const NO_CLUSTER: Error = Error::new("ERR This instance has cluster support disabled");
const NO_MODULES: Error = Error::new("ERR Kermes loads no modules");

fn list_modules(call: &mut Call) -> Outcome {
    call.reply.array(0);
    Ok(())
}

fn refuse_module(call: &mut Call) -> Outcome {
    require(call.core.config.enable_module_command, "module", call).and(Err(NO_MODULES))
}
