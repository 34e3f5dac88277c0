//! The `HELP` subcommand, which is written from its siblings' declarations.

use crate::commands::prelude::*;
use crate::engine::command::usage;

pub const fn command(since: &'static str) -> Command {
    Command::new("help", 2, help).flags(&[Loading, Stale]).docs(since, "", "Lists these subcommands.")
}

fn help(call: &mut Call) -> Outcome {
    let parent = call.table.lookup(call.args[0], || None).expect("this is its subcommand").command;
    reply_with_help(call.reply, parent.name, parent.subcommands);
    Ok(())
}

pub fn reply_with_help(reply: &mut Reply, name: &str, subcommands: &[Command]) {
    reply.array(1 + 2 * subcommands.len());
    reply.status(&format!(
        "{} <subcommand> [<arg> [value] [opt] ...]. Subcommands are:",
        name.to_ascii_uppercase()
    ));
    for subcommand in subcommands {
        reply.status(
            format!("{} {}", subcommand.name.to_ascii_uppercase(), usage::display(subcommand.usage))
                .trim_end(),
        );
        reply.status(&format!("    {}", subcommand.summary));
    }
}
