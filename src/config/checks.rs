//! Rules that a value must meet beyond its syntax. A row of the table names one after `=>`.
//!
//! Each is given the new value and, for the few that compare settings, the configuration that holds it.

use std::net::IpAddr;
use std::path::Path;

use super::choices::ShutdownOptions;
use super::syntax::Reason;
use super::table::Config;

type Verdict = Result<(), Reason>;

fn require(holds: bool, otherwise: impl Into<Reason>) -> Verdict {
    if holds { Ok(()) } else { Err(otherwise.into()) }
}

fn is_bare_name(path: &Path) -> bool {
    !path.to_string_lossy().contains(['/', '\\'])
}

pub fn snapshot_name(name: &Path, _: &Config) -> Verdict {
    require(is_bare_name(name), "dbfilename can't be a path, just a filename")
}

pub fn log_name(name: &Path, _: &Config) -> Verdict {
    require(name != "", "appendfilename can't be empty")?;
    require(is_bare_name(name), "appendfilename can't be a path, just a filename")
}

pub fn log_directory_name(name: &Path, _: &Config) -> Verdict {
    require(name != "", "appenddirname can't be empty")?;
    require(is_bare_name(name), "appenddirname can't be a path, just a dirname")
}

pub fn shutdown(options: &ShutdownOptions, _: &Config) -> Verdict {
    let contradicts = options.contains(ShutdownOptions::SAVE | ShutdownOptions::NOSAVE);
    require(!contradicts, "shutdown options SAVE and NOSAVE can't be used simultaneously")
}

pub fn cpu_list(list: &Option<String>, _: &Config) -> Verdict {
    let is_valid = list.as_deref().is_none_or(|list| crate::sys::CpuList::parse(list).is_some());
    require(is_valid, "a list of CPUs looks like 0,2-3,8-15:2")
}

pub fn slice_size(size: &usize, _: &Config) -> Verdict {
    require(size.is_power_of_two(), "array-slice-size must be a power of two")
}

pub fn sparse_max(&max: &usize, config: &Config) -> Verdict {
    let is_ordered = max == 0 || max > config.array_sparse_kmin;
    require(is_ordered, "array-sparse-kmax must be greater than array-sparse-kmin when non-zero")
}

pub fn sparse_min(_: &usize, config: &Config) -> Verdict {
    let is_ordered = sparse_max(&config.array_sparse_kmax, config).is_ok();
    require(is_ordered, "array-sparse-kmin must be less than array-sparse-kmax")
}

pub fn hostname(name: &str, _: &Config) -> Verdict {
    require(name.len() < 256, "Hostnames must be less than 256 characters")?;
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-.".contains(&byte));
    require(is_plain, "Hostnames may only contain alphanumeric characters, hyphens or dots")
}

pub fn address(address: &str, config: &Config) -> Verdict {
    if address.parse::<IpAddr>().is_ok() {
        return Ok(());
    }
    require(address.len() < 46, "Hostnames for cluster-announce-ip must be less than 46 characters")?;
    hostname(address, config)
}

pub fn node_name(name: &str, _: &Config) -> Verdict {
    let is_plain =
        name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-./_`".contains(&byte) || byte > 127);
    require(is_plain, "Announced human node name contained invalid character")
}

pub fn title_template(_: &str, config: &Config) -> Verdict {
    let is_valid = config.title("program").is_some_and(|title| !title.is_empty());
    require(is_valid, "template format is invalid or contains unknown variables")
}
