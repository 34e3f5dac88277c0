//! The command thread's way to its lanes, wherever they run.

use std::io;
use std::sync::Arc;

use mio::Registry;

use super::endpoint::Meter;
use super::io_thread::{IoThread, Mailbox};
use super::lane::{Lane, Order, Parser, Report};
use crate::engine::{ClientId, Traffic};

pub struct Lanes {
    place: Place,
    mailbox: Arc<Mailbox<Report>>,
    /// One for each lane.
    meters: Vec<Arc<Meter>>,
}

enum Place {
    Local(Box<Lane>),
    Threads(Vec<IoThread>),
}

impl Lanes {
    /// As in Redis, `io_threads` counts the command thread.
    pub fn start(io_threads: usize, parser: Parser, registry: &Registry) -> io::Result<Self> {
        let mailbox = Mailbox::new(registry)?;
        let meters: Vec<Arc<Meter>> = (1..io_threads.max(2)).map(|_| Arc::default()).collect();
        let place = if io_threads == 1 {
            Place::Local(Box::new(Lane::new(registry.try_clone()?, parser, Arc::clone(&meters[0]))))
        } else {
            let spawn = |(number, meter)| {
                IoThread::spawn(number, parser.clone(), Arc::clone(meter), Arc::clone(&mailbox))
            };
            Place::Threads((1..).zip(&meters).map(spawn).collect::<Result<_, _>>()?)
        };
        Ok(Self { place, mailbox, meters })
    }

    /// The lane that the command thread drives itself, if there are no I/O threads.
    #[inline]
    pub fn local(&mut self) -> Option<&mut Lane> {
        match &mut self.place {
            Place::Local(lane) => Some(lane),
            Place::Threads(_) => None,
        }
    }

    /// Gives an order to the lane of `client`. An I/O thread gets it with the next `post_orders`.
    #[inline]
    pub fn order(&mut self, client: ClientId, order: Order) {
        match &mut self.place {
            Place::Local(lane) => lane.obey(order),
            Place::Threads(threads) => threads[client.index() % self.meters.len()].orders.push(order),
        }
    }

    pub fn order_all(&mut self, order: impl Fn() -> Order) {
        (0..self.meters.len()).for_each(|lane| self.order(ClientId(lane as u32), order()));
    }

    #[inline]
    pub fn post_orders(&mut self) {
        if let Place::Threads(threads) = &mut self.place {
            threads.iter_mut().for_each(IoThread::post_orders);
        }
    }

    #[inline]
    pub fn collect_reports(&mut self, reports: &mut Vec<Report>) {
        match &mut self.place {
            Place::Local(lane) => reports.append(&mut lane.reports),
            Place::Threads(_) => {
                assert!(!self.mailbox.is_closed(), "an I/O thread has panicked");
                self.mailbox.collect(reports);
            }
        }
    }

    /// The command thread's own.
    pub fn mailbox(&self) -> Arc<Mailbox<Report>> {
        Arc::clone(&self.mailbox)
    }

    /// The number of the thread that serves `client`. The command thread's is zero.
    pub fn thread_of(&self, client: ClientId) -> usize {
        match self.place {
            Place::Local(_) => 0,
            Place::Threads(_) => 1 + client.index() % self.meters.len(),
        }
    }

    pub fn traffic(&self) -> Traffic {
        self.meters.iter().fold(Traffic::default(), |total, meter| meter.add_to(total))
    }
}
