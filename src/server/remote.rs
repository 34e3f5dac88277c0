//! The line from an embedded server's handle to its command thread.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender, SyncSender};

use super::io_thread::Mailbox;
use super::lane::Report;
use super::network::Network;
use crate::commands::{self, Directive, Engine};
use crate::engine::{Conditions, Error, Outcome};

type Message = (Directive, SyncSender<Outcome>);

/// The handle's end. Dropping it tells the server to stop.
pub struct Remote {
    messages: Sender<Message>,
    is_dropped: Arc<AtomicBool>,
    /// A poll has only one waker, and this holds it.
    doorbell: Arc<Mailbox<Report>>,
}

/// The command thread's end.
pub struct Line {
    messages: Receiver<Message>,
    is_dropped: Arc<AtomicBool>,
}

impl Remote {
    /// Returns once the directive has been obeyed. `None` if the server has stopped.
    pub fn send(&self, directive: Directive) -> Option<Outcome> {
        let (answerer, answer) = mpsc::sync_channel(1);
        self.messages.send((directive, answerer)).ok()?;
        self.doorbell.wake();
        answer.recv().ok()
    }
}

impl Drop for Remote {
    fn drop(&mut self) {
        self.is_dropped.store(true, Ordering::Release);
        self.doorbell.wake();
    }
}

impl Line {
    /// Nothing can be obeyed in the middle of a command, and that one may never end.
    pub fn refuse_all(&self, error: &Error) {
        self.messages.try_iter().for_each(|(_, answerer)| _ = answerer.send(Err(error.clone())));
    }
}

impl Network {
    pub fn open_line(&mut self) -> Remote {
        let ((sender, messages), is_dropped) = (mpsc::channel(), Arc::<AtomicBool>::default());
        self.line = Some(Line { messages, is_dropped: Arc::clone(&is_dropped) });
        Remote { messages: sender, is_dropped, doorbell: self.lanes.mailbox() }
    }

    /// Whether the handle has been dropped.
    #[inline]
    pub fn is_abandoned(&self) -> bool {
        self.line.as_ref().is_some_and(|line| line.is_dropped.load(Ordering::Acquire))
    }

    /// Each answer follows the replies and events that its directive has caused.
    #[inline]
    pub fn obey_remote(&mut self, engine: &mut Engine) {
        while !engine.core.conditions.contains(Conditions::LOADING)
            && let Some((directive, answerer)) =
                self.line.as_ref().and_then(|line| line.messages.try_recv().ok())
        {
            let outcome = commands::obey(&mut engine.context(self), directive, None);
            self.deliver(&mut engine.lend());
            _ = answerer.send(outcome);
        }
    }
}
