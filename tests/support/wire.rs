//! One HTTPS connection, byte by byte, for tests of clients that stall, idle or give up.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

use super::{Gate, PATIENCE, Reply, read};

#[expect(deprecated, reason = "the same provider as the server's")]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// Opens connections to one server on loopback.
#[derive(Clone)]
pub struct Dialer {
    address: String,
    config: Arc<ClientConfig>,
}

pub struct Wire(BufReader<StreamOwned<ClientConnection, TcpStream>>);

impl Dialer {
    pub fn new(address: &str, ca_pem: &str) -> Self {
        rlimit::increase_nofile_limit(20_000).unwrap();
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(CertificateDer::pem_slice_iter(ca_pem.as_bytes()).map(Result::unwrap));
        let config = ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions().unwrap();
        let config = config.with_root_certificates(roots).with_no_client_auth();
        Self { address: address.to_owned(), config: Arc::new(config) }
    }

    /// For `dev`, with the certificate that it made.
    pub fn to(gate: &Gate) -> Self {
        Self::new(&gate.address, &read(&gate.dir.join("certs/ca.crt")))
    }

    fn tcp(&self) -> io::Result<TcpStream> {
        let stream = TcpStream::connect(&self.address)?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_write_timeout(Some(PATIENCE))?;
        Ok(stream)
    }

    /// A connection that has sent the first bytes of a TLS handshake, and will send no more.
    pub fn stall(&self) -> TcpStream {
        let mut stream = self.tcp().unwrap();
        stream.write_all(&[22, 3, 1, 2, 0, 1]).unwrap();
        stream
    }

    /// A connection whose handshake is complete.
    pub fn connect(&self) -> io::Result<Wire> {
        let name = ServerName::try_from("127.0.0.1").unwrap();
        let (mut tls, mut stream) = (ClientConnection::new(self.config.clone(), name).unwrap(), self.tcp()?);
        while tls.is_handshaking() {
            tls.complete_io(&mut stream)?;
        }
        Ok(Wire(BufReader::new(StreamOwned::new(tls, stream))))
    }
}

impl Wire {
    pub fn send(&mut self, bytes: impl AsRef<[u8]>) -> io::Result<()> {
        self.0.get_mut().write_all(bytes.as_ref())?;
        self.0.get_mut().flush()
    }

    /// The head of a request whose body will have `length` bytes.
    pub fn begin(&mut self, route: &str, length: usize) -> io::Result<()> {
        self.begin_with(route, &format!("content-length: {length}"))
    }

    /// The head of a request, with these header lines.
    pub fn begin_with(&mut self, route: &str, headers: &str) -> io::Result<()> {
        self.send(format!("POST {route} HTTP/1.1\r\nhost: gate\r\ncontent-type: application/json\r\n{headers}\r\n\r\n"))
    }

    pub fn post(&mut self, route: &str, body: &str) -> io::Result<Reply> {
        self.begin(route, body.len())?;
        self.send(body)?;
        self.reply()
    }

    pub fn reply(&mut self) -> io::Result<Reply> {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            if self.0.read_line(&mut head)? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        let length = head.lines().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
        let mut body = vec![0; length.unwrap_or(0)];
        self.0.read_exact(&mut body)?;
        Ok(Reply {
            code: head.split(' ').nth(1).unwrap().parse().unwrap(),
            json: serde_json::from_slice(&body).unwrap_or_default(),
            text: String::from_utf8_lossy(&body).into_owned(),
            warnings: Vec::new(),
        })
    }

    /// Waits for the server to close the connection.
    pub fn ends(&mut self) -> bool {
        ends(&mut self.0)
    }
}

/// Whether the peer closes or resets `stream` before the time runs out.
pub fn ends(stream: &mut impl Read) -> bool {
    let waited = |error: io::Error| matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut);
    !io::copy(stream, &mut io::sink()).is_err_and(waited)
}

/// Runs `work` for each number below `count`, on that many threads at once.
pub fn at_once<T: Send>(count: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    std::thread::scope(|scope| {
        let work = &work;
        let threads: Vec<_> = (0..count).map(|index| scope.spawn(move || work(index))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}
