//! Accepts connections, bounds them, and drains them.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::connection::{self, Shared, Stream};
use super::memory::CONNECTIONS;

const HANDSHAKE: Duration = Duration::from_secs(5);
const DRAIN: Duration = Duration::from_secs(15);

pub struct Listener {
    socket: TcpListener,
    pub address: SocketAddr,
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
        let shared = Arc::new(Shared::new(router, stopping, closing));
        let (room, connections) = (Arc::new(Semaphore::new(CONNECTIONS)), TaskTracker::new());
        let accepting = async {
            loop {
                let accepted = match Arc::clone(&room).try_acquire_owned() {
                    Ok(place) => self.socket.accept().await.map(|(stream, _)| (stream, place)),
                    Err(error) => Err(io::Error::other(error)),
                };
                match accepted {
                    Ok((stream, place)) => {
                        let (shared, tls) = (Arc::clone(&shared), tls.clone());
                        connections.spawn(async move {
                            // Boxed, so that the connection does not carry the handshake's state for life.
                            if let Some(stream) = Box::pin(handshake(stream, tls, &shared)).await {
                                connection::serve(stream, &shared).await;
                            }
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

async fn handshake(stream: TcpStream, tls: Option<TlsAcceptor>, shared: &Shared) -> Option<Stream> {
    let _ = stream.set_nodelay(true);
    let Some(tls) = tls else { return Some(Stream::Left(stream)) };
    let accepted = tokio::select! {
        accepted = timeout(HANDSHAKE, tls.accept(stream)) => accepted.ok()?,
        () = shared.crowded_for_a_while() => return None,
    };
    let stream = accepted.inspect_err(|error| tracing::debug!(%error, "a TLS handshake failed")).ok()?;
    Some(Stream::Right(Box::new(stream)))
}
