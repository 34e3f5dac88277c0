//! A message that is encoded once, however many clients get it.

use crate::engine::{ClientId, Clients};
use crate::resp::{LARGE_BYTES_MIN, Reply};

/// An array of strings, which are the same bytes in both protocols. Only the header differs.
pub struct Push<'a> {
    len: usize,
    body: &'a Reply,
}

impl<'a> Push<'a> {
    /// Encodes `parts` into `scratch`. A large part will be shared between the clients, not copied.
    pub fn new(parts: &[&[u8]], scratch: &'a mut Reply) -> Self {
        scratch.clear();
        for part in parts {
            if part.len() < LARGE_BYTES_MIN {
                scratch.bulk(part)
            } else {
                scratch.shared_bulk(&part.to_vec().into())
            }
        }
        Self { len: parts.len(), body: scratch }
    }

    #[inline]
    pub fn send(&self, client: ClientId, clients: &mut Clients) {
        let reply = clients.reply_to(client);
        reply.push(self.len);
        reply.append(self.body);
    }
}
