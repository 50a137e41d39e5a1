//! The requests of one connection.
//!
//! hyper's buffers are most of what a connection costs. So a connection is *active*, and has them, only while it is in
//! use. In between it is *parked*: hyper is shown the end of the input, and started again when the next byte arrives.

use std::io;
use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll};
use std::time::Duration;

use axum::Router;
use http::{HeaderValue, StatusCode, header};
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::net::TcpStream;
use tokio::sync::{Notify, Semaphore};
use tokio::time::{sleep, timeout};
use tokio_rustls::server::TlsStream;
use tokio_util::either::Either;
use tokio_util::sync::CancellationToken;

use super::memory::ACTIVE_CONNECTIONS;

/// Longer than the 90 s for which the API server keeps an idle connection, so that it is always the one to close, and
/// never sends into a closing one.
const IDLE: Duration = Duration::from_mins(2);
/// Between two looks at an active connection.
const TICK: Duration = Duration::from_millis(100);
/// Also the most that a request's head may take.
const BUFFER: usize = 16 << 10;

pub type Stream = Either<TcpStream, Box<TlsStream<TcpStream>>>;

/// What the connections of one listener share.
pub struct Shared {
    router: TowerToHyperService<Router>,
    /// From now on, each answer asks the client to use another connection.
    stopping: CancellationToken,
    /// From now on, connections close as soon as they are idle.
    pub closing: CancellationToken,
    /// There is no place for another connection.
    pub crowded: Notify,
    active: Semaphore,
}

impl Shared {
    pub fn new(router: Router, stopping: CancellationToken, closing: CancellationToken) -> Self {
        let (router, active) = (TowerToHyperService::new(router), Semaphore::new(ACTIVE_CONNECTIONS));
        Self { router, stopping, closing, crowded: Notify::new(), active }
    }

    /// Ends after a whole round of calls for a place, which tells a connection that did nothing in it to give way.
    pub async fn crowded_for_a_while(&self) {
        self.crowded.notified().await;
        self.crowded.notified().await;
    }
}

pub async fn serve(mut stream: Stream, shared: &Shared) {
    loop {
        let has_request = tokio::select! {
            biased;
            has_input = has_input(&stream) => has_input,
            () = shared.closing.cancelled() => false,
            _ = timeout(IDLE, shared.crowded_for_a_while()) => false,
        };
        if !has_request {
            break;
        }
        let Ok(_place) = shared.active.acquire().await else { break };
        // Boxed, so that a parked connection does not carry this state.
        if !Box::pin(serve_until_parked(&mut stream, shared)).await {
            break;
        }
    }
    let _ = timeout(TICK, stream.shutdown()).await;
}

/// Waits for a byte without reading it. False at the end of the input.
async fn has_input(stream: &Stream) -> bool {
    let socket = match stream {
        Either::Left(socket) => socket,
        // A request can arrive along with the end of the handshake.
        Either::Right(tls) if !tls.get_ref().1.wants_read() => return true,
        Either::Right(tls) => tls.get_ref().0,
    };
    matches!(socket.peek(&mut [0]).await, Ok(1..))
}

/// What the reader, the handler and the timer of an active connection tell each other. They all run in one task.
#[derive(Default)]
struct Activity {
    handling: AtomicBool,
    /// Bytes of a request have been read that has not been answered.
    mid_request: AtomicBool,
    /// A request began since the last look.
    used: AtomicBool,
    /// None began between the last two looks.
    quiet: AtomicBool,
    parked: AtomicBool,
}

/// Says whether the connection is still good for more requests.
async fn serve_until_parked(stream: &mut Stream, shared: &Shared) -> bool {
    let activity = Activity::default();
    let service = service_fn(|request| {
        activity.used.store(true, Relaxed);
        activity.quiet.store(false, Relaxed);
        activity.handling.store(true, Relaxed);
        let answer = shared.router.call(request);
        async {
            let mut response = answer.await;
            activity.handling.store(false, Relaxed);
            // After most errors a part of the body may be unread, and it must not be taken for the next request.
            let is_last = |status: StatusCode| status > StatusCode::BAD_REQUEST || shared.stopping.is_cancelled();
            match &mut response {
                Ok(response) if is_last(response.status()) => {
                    response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
                }
                _ => activity.mid_request.store(false, Relaxed),
            }
            response
        }
    });
    let io = TokioIo::new(Parking { stream, activity: &activity, shared });
    let mut builder = http1::Builder::new();
    // With `half_close`, hyper reads nothing while it answers. Unlike its timer, ours also ends a client that does not read.
    builder.header_read_timeout(None).half_close(true).max_buf_size(BUFFER);
    let mut served = pin!(builder.serve_connection(io, service));
    let mut stalled = Duration::ZERO;
    loop {
        tokio::select! {
            biased;
            result = &mut served => return result.is_ok() && activity.parked.load(Relaxed),
            () = sleep(TICK) => {}
        }
        if activity.used.swap(false, Relaxed) || activity.handling.load(Relaxed) {
            stalled = Duration::ZERO;
            continue;
        }
        // It is parked at its next read, unless it is stuck in a request's head or does not take its answer.
        activity.quiet.store(true, Relaxed);
        stalled += TICK;
        let others_wait = shared.active.available_permits() == 0;
        if stalled > if others_wait { TICK } else { IDLE } {
            return false;
        }
    }
}

/// The stream as hyper sees it.
struct Parking<'a> {
    stream: &'a mut Stream,
    activity: &'a Activity,
    shared: &'a Shared,
}

impl AsyncRead for Parking<'_> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let activity = self.activity;
        let between_requests = !activity.mid_request.load(Relaxed) && !activity.handling.load(Relaxed);
        let read = Pin::new(&mut *self.stream).poll_read(context, buffer);
        if read.is_ready() {
            activity.mid_request.store(true, Relaxed);
        } else if between_requests
            && (activity.quiet.load(Relaxed) || self.shared.active.available_permits() < ACTIVE_CONNECTIONS / 2)
        {
            activity.parked.store(true, Relaxed);
            return Poll::Ready(Ok(()));
        }
        read
    }
}

impl AsyncWrite for Parking<'_> {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut *self.stream).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.stream).poll_flush(context)
    }

    /// Left to [`serve`], which knows whether the connection is ending or only being parked.
    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_flush(context)
    }
}
