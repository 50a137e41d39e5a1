//! Accepts connections, bounds them, and drains them.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::Router;
use http::{HeaderValue, header};
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::{Notify, Semaphore};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

const CONNECTIONS: usize = 2200;
const HANDSHAKE: Duration = Duration::from_secs(5);
/// Between two looks at whether a connection is in use. Longer than the 90 s for which the API server keeps an idle connection,
/// so that it is always the one to close, and never sends into a closing one.
const IDLE: Duration = Duration::from_mins(2);
/// Also the most that a request's head may take.
const BUFFER: usize = 16 << 10;
const DRAIN: Duration = Duration::from_secs(15);

pub struct Listener {
    socket: TcpListener,
    pub address: SocketAddr,
}

/// What the connections of one listener share.
struct Shared {
    router: TowerToHyperService<Router>,
    tls: Option<TlsAcceptor>,
    /// From now on, each answer asks the client to use another connection.
    stopping: CancellationToken,
    /// From now on, connections close as soon as they are idle.
    closing: CancellationToken,
    /// There is no room for another connection.
    crowded: Notify,
}

impl Listener {
    pub fn bind(address: SocketAddr) -> io::Result<Self> {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        let socket = socket.listen(4096)?;
        Ok(Self { address: socket.local_addr()?, socket })
    }

    /// Serves until `closing`, then lets the requests under way finish.
    pub async fn serve(
        self,
        router: Router,
        tls: Option<TlsAcceptor>,
        stopping: CancellationToken,
        closing: CancellationToken,
    ) {
        let shared = Arc::new(Shared {
            router: TowerToHyperService::new(router),
            tls,
            stopping,
            closing,
            crowded: Notify::new(),
        });
        let (room, connections) = (Arc::new(Semaphore::new(CONNECTIONS)), TaskTracker::new());
        let accepting = async {
            loop {
                let accepted = match Arc::clone(&room).try_acquire_owned() {
                    Ok(place) => self.socket.accept().await.map(|(stream, _)| (stream, place)),
                    Err(error) => Err(io::Error::other(error)),
                };
                match accepted {
                    Ok((stream, place)) => {
                        let shared = Arc::clone(&shared);
                        connections.spawn(async move {
                            connection(stream, &shared).await;
                            drop(place);
                        });
                    }
                    Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                    // Out of places or of file descriptors.
                    Err(_) => {
                        shared.crowded.notify_waiters();
                        sleep(Duration::from_millis(250)).await;
                    }
                }
            }
        };
        shared.closing.run_until_cancelled(accepting).await;
        drop(self.socket);
        connections.close();
        let _ = timeout(DRAIN, connections.wait()).await;
    }
}

async fn connection(stream: TcpStream, shared: &Shared) {
    let _ = stream.set_nodelay(true);
    let Some(tls) = &shared.tls else { return requests(stream, shared).await };
    let twice_crowded = async {
        shared.crowded.notified().await;
        shared.crowded.notified().await;
    };
    let stream = tokio::select! {
        handshake = timeout(HANDSHAKE, tls.accept(stream)) => match handshake {
            Ok(Ok(stream)) => stream,
            Ok(Err(error)) => return tracing::debug!(%error, "a TLS handshake failed"),
            Err(_) => return,
        },
        () = twice_crowded => return,
    };
    requests(stream, shared).await;
}

async fn requests(stream: impl AsyncRead + AsyncWrite + Unpin, shared: &Shared) {
    let used = AtomicBool::new(true);
    let service = service_fn(|request| {
        used.store(true, Ordering::Relaxed);
        let answer = shared.router.call(request);
        async {
            let mut response = answer.await;
            if let Some(response) = response.as_mut().ok().filter(|_| shared.stopping.is_cancelled()) {
                response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
            }
            response
        }
    });
    let mut builder = http1::Builder::new();
    // One timer serves the whole connection. Unlike hyper's, it also ends a client that does not read its answers.
    builder.header_read_timeout(None).max_buf_size(BUFFER);
    let mut served = std::pin::pin!(builder.serve_connection(TokioIo::new(stream), service));
    // A connection ends if it began no request between two looks. In a crowd, each call for room is one.
    let unused = async {
        loop {
            let _ = timeout(IDLE, shared.crowded.notified()).await;
            if !used.swap(false, Ordering::Relaxed) {
                return;
            }
        }
    };
    let patience = tokio::select! {
        biased;
        _ = &mut served => return,
        () = shared.closing.cancelled() => DRAIN,
        () = unused => Duration::from_secs(3),
    };
    served.as_mut().graceful_shutdown();
    let _ = timeout(patience, served).await;
}
