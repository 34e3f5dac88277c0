//! A lane on a thread of its own, and the mail between it and the command thread.

use std::io;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use mio::{Events, Poll, Registry, Waker};

use super::endpoint::Meter;
use super::lane::{Lane, Order, Parser, Report};
use super::{EVENTS_PER_POLL, Source, patience};

/// Messages for the thread that sleeps on one `Poll`. They travel in bulk: one lock and at most one
/// wake-up for all that a turn has produced.
pub struct Mailbox<T> {
    messages: Mutex<Vec<T>>,
    is_closed: AtomicBool,
    waker: Waker,
}

impl<T> Mailbox<T> {
    pub fn new(registry: &Registry) -> io::Result<Arc<Self>> {
        let waker = Waker::new(registry, Source::Mail.into())?;
        Ok(Arc::new(Self { messages: Mutex::default(), is_closed: AtomicBool::new(false), waker }))
    }

    /// Moves all of `messages` in.
    pub fn post(&self, messages: &mut Vec<T>) {
        if messages.is_empty() {
            return;
        }
        let mut waiting = self.messages.lock().unwrap_or_else(PoisonError::into_inner);
        let was_empty = waiting.is_empty();
        waiting.append(messages);
        drop(waiting);
        if was_empty {
            self.wake();
        }
    }

    /// Moves all messages to the end of `messages`.
    pub fn collect(&self, messages: &mut Vec<T>) {
        messages.append(&mut self.messages.lock().unwrap_or_else(PoisonError::into_inner));
    }

    /// Tells the receiving thread to stop.
    pub fn close(&self) {
        self.is_closed.store(true, Ordering::Release);
        self.wake();
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed.load(Ordering::Acquire)
    }

    pub fn wake(&self) {
        self.waker.wake().expect("an open event descriptor can be written");
    }
}

/// The command thread's handle. Dropping it stops the thread, once that has obeyed its last orders.
pub struct IoThread {
    /// Gathered over a turn.
    pub orders: Vec<Order>,
    mailbox: Arc<Mailbox<Order>>,
    thread: Option<JoinHandle<()>>,
}

impl IoThread {
    pub fn spawn(
        number: usize,
        parser: Parser,
        meter: Arc<Meter>,
        reports: Arc<Mailbox<Report>>,
    ) -> io::Result<Self> {
        let poll = Poll::new()?;
        let mailbox = Mailbox::new(poll.registry())?;
        let (lane, orders) = (Lane::new(poll.registry().try_clone()?, parser, meter), Arc::clone(&mailbox));
        let thread = thread::Builder::new().name(format!("io_thd_{number}")).spawn(move || {
            if let Err(panic) = panic::catch_unwind(AssertUnwindSafe(|| serve(poll, lane, &orders, &reports)))
            {
                // Its clients would hang for ever, so the whole server stops.
                reports.close();
                panic::resume_unwind(panic);
            }
        })?;
        Ok(Self { orders: Vec::new(), mailbox, thread: Some(thread) })
    }

    pub fn post_orders(&mut self) {
        self.mailbox.post(&mut self.orders);
    }
}

impl Drop for IoThread {
    fn drop(&mut self) {
        self.post_orders();
        self.mailbox.close();
        // A panic there has been reported already.
        _ = self.thread.take().map(JoinHandle::join);
    }
}

fn serve(mut poll: Poll, mut lane: Lane, mailbox: &Mailbox<Order>, reports: &Mailbox<Report>) {
    let mut events = Events::with_capacity(EVENTS_PER_POLL);
    let mut orders = Vec::new();
    loop {
        crate::sys::settle_heap_balance();
        patience::sleep(&mut poll, &mut events, (lane.waiting() > 0).then_some(Duration::ZERO));
        for event in &events {
            if let Source::Connection(id) = event.token().into() {
                lane.notice(id, event);
            }
        }
        let is_last_turn = mailbox.is_closed();
        mailbox.collect(&mut orders);
        orders.drain(..).for_each(|order| lane.obey(order));
        if is_last_turn {
            return;
        }
        let mut turns = lane.waiting();
        while turns > 0 {
            turns -= lane.read_group(turns);
            reports.post(&mut lane.reports);
        }
        reports.post(&mut lane.reports);
    }
}
