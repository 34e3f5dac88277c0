//! What several families of commands share.

pub mod args;
pub mod deletion;
pub mod help;
pub mod multi_pop;
pub mod privilege;
pub mod sampling;
pub mod scan;
pub mod time;
pub mod tips;
