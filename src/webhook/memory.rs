//! The bounds on what reviews may hold in memory. `docs/admission.md` lists them, and `cargo bench -- floods` measures them.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Open connections. One that waits for its next request holds its TLS state and nothing else.
pub const CONNECTIONS: usize = 2200;
/// Connections that have buffers, because a request is under way.
pub const ACTIVE_CONNECTIONS: usize = 224;
/// How many of those may be waiting for the rest of a body, or for room for it.
const SLOW_BODIES: usize = 112;

/// A body of up to this size needs no room: the bound on active connections covers it.
pub const SMALL_BODY: usize = 16 << 10;
pub const MEDIUM_BODY: usize = 256 << 10;
/// A review can hold two objects of 3 MiB.
pub const LARGEST_BODY: usize = 7 << 20;

/// The room that bodies share with the parsed templates that wait for a dry run.
const SHARED: usize = 14 << 20;
/// The part of it that large bodies may take, so that a flood of them delays only other large ones.
const FOR_LARGE_BODIES: usize = 8 << 20;

/// The most that a review may take once parsed, if it is to be judged at once and tried on the cluster.
pub const LIGHT_REVIEW: usize = 2 << 20;
/// A template that waits for its dry run is held as the object, the pod made from it, and the request.
const COPIES_WHILE_WAITING: usize = 3;

pub struct Memory {
    shared: Arc<Semaphore>,
    large: Arc<Semaphore>,
    pub slow_bodies: Semaphore,
}

/// A part of the shared room, which is given back when this is dropped.
pub struct Room {
    _shared: OwnedSemaphorePermit,
    _large: Option<OwnedSemaphorePermit>,
}

impl Default for Memory {
    fn default() -> Self {
        Self {
            shared: Semaphore::new(SHARED).into(),
            large: Semaphore::new(FOR_LARGE_BODIES).into(),
            slow_bodies: Semaphore::new(SLOW_BODIES),
        }
    }
}

impl Memory {
    /// Waits until a body of this size fits.
    pub async fn for_body(&self, bytes: usize) -> Option<Room> {
        let permits = u32::try_from(bytes).ok()?;
        let large = if bytes > MEDIUM_BODY {
            Some(Arc::clone(&self.large).acquire_many_owned(permits).await.ok()?)
        } else {
            None
        };
        let shared = Arc::clone(&self.shared).acquire_many_owned(permits).await.ok()?;
        Some(Room { _shared: shared, _large: large })
    }

    /// Never waits: without room, the built-in rules decide.
    pub fn for_dry_run(&self, parsed_bytes: usize) -> Option<Room> {
        let permits = u32::try_from(parsed_bytes * COPIES_WHILE_WAITING).ok()?;
        let shared = Arc::clone(&self.shared).try_acquire_many_owned(permits).ok()?;
        Some(Room { _shared: shared, _large: None })
    }
}

/// An empty buffer for a body of up to `bytes`.
pub fn buffer(bytes: usize) -> Vec<u8> {
    // glibc hands a freed block back to the kernel for certain only if it is over 32 MiB. Smaller ones would stay with
    // each thread that ever read a large body. Pages that are never written cost nothing.
    Vec::with_capacity(if bytes > MEDIUM_BODY { 33 << 20 } else { bytes })
}
