//! The thread that places tasks and feeds the GPUs. Launchers never call a driver.

pub mod commit;
pub mod desk;
pub mod id_map;
pub mod judge;
pub mod line;

use super::placement::model::Key;
use crate::engine::Engine;
use crate::error::{Error, ErrorKind, Result};
use crate::place::Place;
use crate::sched::Id;
use crossbeam_channel::Sender;
use desk::Desk;
use parking_lot::Mutex;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{JoinHandle, ThreadId};
use std::time::Duration;

pub enum Message {
    Launched {
        id: Id,
        priority: i32,
        place: Place,
    },
    /// A predecessor of that task is done.
    Retry(Id),
    RanOnCpu {
        key: Key,
        load: u64,
        was_ahead: bool,
        time: Option<Duration>,
    },
    Stop,
}

#[derive(Clone)]
pub struct Postman(Sender<Message>);

impl Postman {
    pub fn send(&self, message: Message) -> bool {
        self.0.send(message).is_ok()
    }
}

pub struct Executor {
    postman: Postman,
    busy: Arc<AtomicBool>,
    thread: ThreadId,
    handle: Mutex<Option<JoinHandle<()>>>,
}

impl Executor {
    pub fn start(engine: Arc<Engine>) -> Result<Executor> {
        let (sender, inbox) = crossbeam_channel::unbounded();
        let (postman, busy) = (Postman(sender), Arc::new(AtomicBool::new(false)));
        let (own_postman, own_busy) = (postman.clone(), busy.clone());
        let serve = move || {
            let _confined = engine.pool.unpin();
            // Tasks that it owned would never end.
            let _fatal = scopeguard::guard_on_unwind((), |()| std::process::abort());
            Desk::new(&engine, own_postman).serve(&inbox, &own_busy);
        };
        let handle = std::thread::Builder::new()
            .name("atmi-executor".into())
            .spawn(serve)
            .map_err(|error| {
                Error::new(
                    ErrorKind::System,
                    format!("cannot start the thread that feeds the GPUs: {error}"),
                )
            })?;
        Ok(Executor { postman, busy, thread: handle.thread().id(), handle: Some(handle).into() })
    }

    /// Takes over a held task. False after `stop`.
    pub fn submit(&self, id: Id, priority: i32, place: Place) -> bool {
        self.postman.send(Message::Launched { id, priority, place })
    }

    pub fn is_busy(&self) -> bool {
        !self.postman.0.is_empty() || self.busy.load(Relaxed)
    }

    pub fn is_this_thread(&self) -> bool {
        self.thread == std::thread::current().id()
    }

    /// Ends the thread. Any task that it still has is cancelled.
    pub fn stop(&self) {
        self.postman.send(Message::Stop);
        self.handle.lock().take().map(JoinHandle::join);
    }
}
