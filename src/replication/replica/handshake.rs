//! What a replica says to a primary before the stream starts, one request at a time.

use std::collections::VecDeque;

use super::Break;
use crate::config::Config;
use crate::replication::{HistoryId, Point, parse_offset};
use crate::resp::encode;

/// Valkey sends field deadlines only to a replica that claims a version which reads them.
const VALKEY_VERSION: &str = "9.0.0";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Question {
    Ping,
    Auth,
    /// An older primary may not know it, and need not.
    Option,
    Psync,
}

pub struct Handshake {
    /// The first awaits its answer.
    questions: VecDeque<(Question, Vec<Vec<u8>>)>,
    can_resume: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Answer {
    /// Send the next request.
    Next,
    /// The stream goes on where it left off, perhaps under a new id.
    Resume(Option<HistoryId>),
    /// A snapshot of this point follows.
    Copy(Point),
}

impl Handshake {
    /// `point` is where the data is. With `hands_over`, the other side is asked to become the primary.
    pub fn new(config: &Config, point: Option<Point>, hands_over: bool) -> Self {
        let words = |words: &[&str]| words.iter().map(|word| word.as_bytes().to_vec()).collect::<Vec<_>>();
        let mut questions = VecDeque::from([(Question::Ping, words(&["PING"]))]);
        if let Some(password) = &config.masterauth {
            let user = config.masteruser.iter().map(|user| user.clone().into_bytes());
            let request = words(&["AUTH"]).into_iter().chain(user).chain([password.0.clone()]);
            questions.push_back((Question::Auth, request.collect()));
        }
        let mut offer = |option: &[&str]| {
            questions.push_back((Question::Option, words(&[&["REPLCONF"], option].concat())))
        };
        offer(&["listening-port", &announced_port(config).to_string()]);
        config.replica_announce_ip.iter().for_each(|host| offer(&["ip-address", host]));
        offer(&["capa", "eof", "capa", "psync2"]);
        offer(&["version", VALKEY_VERSION]);
        let mut psync = match point {
            Some(Point { id, offset }) => words(&["PSYNC", &id.to_string(), &(offset.0 + 1).to_string()]),
            None => words(&["PSYNC", "?", "-1"]),
        };
        psync.extend(hands_over.then(|| b"FAILOVER".to_vec()));
        questions.push_back((Question::Psync, psync));
        Self { questions, can_resume: point.is_some() }
    }

    pub fn awaits_first_word(&self) -> bool {
        self.questions[0].0 == Question::Ping
    }

    pub fn request(&self) -> Vec<u8> {
        encode(&self.questions[0].1)
    }

    pub fn hear(&mut self, line: &str) -> Result<Answer, Break> {
        let words: Vec<_> = line.split(' ').collect();
        match (self.questions[0].0, &words[..]) {
            (Question::Psync, ["+CONTINUE"]) if self.can_resume => return Ok(Answer::Resume(None)),
            (Question::Psync, ["+CONTINUE", id])
                if self.can_resume
                    && let Some(id) = HistoryId::parse(id.as_bytes()) =>
            {
                return Ok(Answer::Resume(Some(id)));
            }
            (Question::Psync, ["+FULLRESYNC", id, offset])
                if let Some((id, offset)) =
                    HistoryId::parse(id.as_bytes()).zip(parse_offset(offset.as_bytes())) =>
            {
                return Ok(Answer::Copy(Point { id, offset }));
            }
            (Question::Psync, _) => return Err(Break::Refused(format!("PSYNC: {line}"))),
            (Question::Option, _) | (Question::Ping, ["-NOAUTH" | "-NOPERM", ..]) => {}
            _ if line.starts_with('+') => {}
            (Question::Ping, _) => return Err(Break::Lost(format!("its reply to PING is {line}"))),
            // The rest of the line may quote the password.
            (Question::Auth, _) => {
                let code = words[0].get(..16).unwrap_or(words[0]);
                return Err(Break::Refused(format!("'masterauth' ({code}). Unable to AUTH to MASTER.")));
            }
        }
        self.questions.pop_front();
        Ok(Answer::Next)
    }
}

fn announced_port(config: &Config) -> u16 {
    match (config.replica_announce_port, config.tls_port) {
        (0, 1..) if config.tls_replication => config.tls_port,
        (0, _) => config.port,
        (port, _) => port,
    }
}
