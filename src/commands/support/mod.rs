//! What several families of commands share.

pub mod args;
pub mod help;
pub mod scan;
pub mod time;
pub mod tips;
