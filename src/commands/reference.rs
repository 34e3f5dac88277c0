//! Keeps `docs/commands.md` in step with the declarations.

use super::Listed;
use crate::config::tests::assert_generated;
use crate::engine::command::{Category, Group, usage};

fn row(listed: &Listed) -> String {
    let name = listed.full_name.replace('|', " ").to_uppercase();
    let call = format!("{name} {}", usage::display(listed.command.usage));
    let categories = Vec::from_iter(listed.categories.iter().map(Category::name)).join(" ");
    let cell = |text: &str| text.trim_end().replace('|', "\\|");
    format!("| `{}` | {} | {categories} |\n", cell(&call), cell(listed.command.summary))
}

#[test]
fn the_reference_follows_the_declarations() {
    let table = super::table();
    let mut commands = Vec::from_iter(table.all().iter().filter(|listed| listed.command.handler.is_some()));
    commands.sort_by_key(|listed| &listed.full_name);
    let section = |&group: &Group| {
        let rows: String = commands.iter().filter(|it| it.group == group).map(|it| row(it)).collect();
        format!("\n## {}\n\n| Command | What it does | ACL categories |\n|---|---|---|\n{rows}", group.name())
    };
    assert_generated("commands.md", &Group::ALL.iter().map(section).collect::<String>());
}
