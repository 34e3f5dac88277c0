//! Keeps the reference in `docs/configuration.md` in step with the table.

use std::{env, fs};

use crate::config::table::{DIRECTIVES, Directive};
use crate::config::{Config, Flags, SETTINGS, Setting, Support};

/// The end of the part that is written by hand.
const MARKER: &str = "-->\n";

fn row(setting: &Setting) -> String {
    let names =
        Vec::from_iter([&setting.name].into_iter().chain(setting.aliases).map(|name| format!("`{name}`")));
    let marks =
        [(Flags::IMMUTABLE, " *fixed*"), (Flags::PROTECTED, " *protected*"), (Flags::HIDDEN, " *hidden*")];
    let marks =
        String::from_iter(marks.iter().filter(|mark| setting.flags.contains(mark.0)).map(|mark| mark.1));
    let default =
        String::from_utf8((setting.show)(&Config { dir: ".".into(), ..Config::default() })).unwrap();
    let default = if default.is_empty() { "\"\"" } else { &default };
    format!("| {}{marks} | `{default}` | {} | {} |\n", names.join(", "), (setting.describe)(), setting.help)
}

/// A table for each distinct state that `is_wanted`, under its reason if it has one.
fn tables(is_wanted: fn(Support) -> bool) -> String {
    let (mut text, mut done) = (String::new(), Vec::new());
    for support in SETTINGS.iter().map(|setting| setting.support) {
        if !is_wanted(support) || done.contains(&support) {
            continue;
        }
        done.push(support);
        if let Support::Ignored(reason) | Support::Refused(reason) = support {
            text += &format!("\n{reason}:\n");
        }
        text += "\n| Setting | Default | Values | Meaning |\n|---|---|---|---|\n";
        text.extend(SETTINGS.iter().filter(|setting| setting.support == support).map(row));
    }
    text
}

fn directives() -> String {
    let line = |(name, directive): &(&str, Directive)| match directive {
        Directive::Include | Directive::Rename | Directive::User => None,
        Directive::Obsolete => Some(format!("- `{name}` is skipped, as in Redis.\n")),
        Directive::Refused(reason) => Some(format!("- `{name}` stops start-up: {reason}.\n")),
    };
    DIRECTIVES.iter().filter_map(line).collect()
}

fn reference() -> String {
    [
        "\n## In effect\n",
        &tables(|support| support == Support::InEffect),
        "\n## Refused unless off\n\nAny value but the default stops start-up, or fails in `CONFIG SET`.\n",
        &tables(|support| matches!(support, Support::Refused(_))),
        "\n## Accepted with no effect\n\nThese tune parts of Redis that Kermes does not have.\n",
        &tables(|support| matches!(support, Support::Ignored(_))),
        "\n## Other directives\n\n",
        &directives(),
    ]
    .concat()
}

/// Checks the generated part of a page in `docs`, having written it if `KERMES_BLESS` is 1.
pub fn assert_generated(page: &str, generated: &str) {
    let path = format!("{}/docs/{page}", env!("CARGO_MANIFEST_DIR"));
    let text = fs::read_to_string(&path).unwrap();
    let (introduction, found) = text.split_once(MARKER).unwrap();
    if env::var_os("KERMES_BLESS").is_some_and(|value| value == "1") {
        fs::write(&path, [introduction, MARKER, generated].concat()).unwrap();
    } else {
        assert!(found == generated, "{path} is stale: run this test with KERMES_BLESS=1");
    }
}

#[test]
fn the_reference_follows_the_table() {
    assert_generated("configuration.md", &reference());
}
