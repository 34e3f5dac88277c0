use std::collections::HashSet;

use super::*;
use crate::engine::command::usage;

#[test]
fn every_command_is_found_by_its_name_in_any_case() {
    let table = CommandTable::new(FAMILIES);
    let mut names = HashSet::new();
    for listed in table.all() {
        assert!(names.insert(&listed.full_name), "{} is declared twice", listed.full_name);
        let name = listed.full_name.to_ascii_uppercase();
        assert_eq!(table.with_full_name(name.as_bytes()).map(|found| found.id), Some(listed.id));
        assert!(table.with_full_name(format!("{name}\0").as_bytes()).is_none());
    }
}

#[test]
fn every_command_is_documented() {
    for listed in CommandTable::new(FAMILIES).all() {
        let command = listed.command;
        assert!(command.summary.ends_with('.') && !command.since.is_empty(), "{}", listed.full_name);
        let takes_arguments = command.arity.abs() > if listed.full_name.contains('|') { 2 } else { 1 };
        let is_container = !command.subcommands.is_empty() || command.name == "debug";
        assert!(
            !usage::parse(command.usage).is_empty() || !takes_arguments || is_container,
            "{}",
            listed.full_name
        );
    }
}
