mod changes;
mod reference;
mod rewriting;
mod start_up;

pub use reference::assert_generated;

use super::Config;

fn shown(config: &Config, name: &str) -> String {
    let [(_, value)] = &config.get(&[name.as_bytes()])[..] else { panic!("{name} is not one setting") };
    String::from_utf8_lossy(value).into()
}
