//! Waiting for what a server does in its own time.

use std::time::{Duration, Instant};

use crate::support::Client;

impl Client {
    #[track_caller]
    pub fn wait_for_info(&mut self, field: &str, value: &str) {
        let started = Instant::now();
        while self.info(field).as_deref() != Some(value) {
            assert!(started.elapsed() < Duration::from_secs(30), "{field} never became {value}");
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}
