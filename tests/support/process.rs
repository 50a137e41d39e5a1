//! Child processes, folders and ports that do not outlive the test binary, however it ends.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::File;
use std::io::Write;
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Mutex;

use super::eventually;

/// A shell that runs `script` if its input ends without a line, as it does when this process dies.
/// Destructors are not enough: they run neither for statics nor after a signal.
struct Undertaker(Child);

impl Undertaker {
    fn hire(script: &str, argument: &OsStr) -> Self {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("read -r _ || {{ {script}; }}"), "sh"]).arg(argument).process_group(0);
        Self(shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap())
    }
}

impl Drop for Undertaker {
    fn drop(&mut self) {
        if let Some(mut input) = self.0.stdin.take() {
            let _ = input.write_all(b"\n");
        }
        let _ = self.0.wait();
    }
}

/// A temporary folder.
pub struct Scratch {
    dir: tempfile::TempDir,
    _undertaker: Undertaker,
}

impl Scratch {
    pub fn new() -> Self {
        let dir = tempfile::Builder::new().prefix("runner-gate-test-").tempdir().unwrap();
        // The second try is for a server that wrote a file while it was being killed.
        let undertaker = Undertaker::hire(r#"rm -rf "$1"; sleep 1; rm -rf "$1""#, dir.path().as_os_str());
        Self { dir, _undertaker: undertaker }
    }

    pub fn path(&self) -> &Path {
        self.dir.path()
    }

    pub fn join(&self, name: &str) -> PathBuf {
        self.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }
}

/// A running program whose output goes to a file. It is killed when dropped.
pub struct Process {
    child: Mutex<(Child, Option<Undertaker>)>,
    log: PathBuf,
}

impl Process {
    #[track_caller]
    pub fn start(command: &mut Command, log: PathBuf) -> Self {
        let output = File::create(&log).unwrap();
        let child = command.stdin(Stdio::null()).stdout(output.try_clone().unwrap()).stderr(output).spawn();
        let child = child.unwrap_or_else(|error| {
            panic!("cannot run {}: {error}; tests/cluster.sh provides it", command.get_program().display())
        });
        let undertaker = Undertaker::hire(r#"kill -KILL "$1""#, child.id().to_string().as_ref());
        Self { child: Mutex::new((child, Some(undertaker))), log }
    }

    pub fn id(&self) -> u32 {
        self.child.lock().unwrap().0.id()
    }

    /// Standard output and standard error so far.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    pub fn last_lines(&self, count: usize) -> String {
        let log = self.log();
        let lines: Vec<&str> = log.lines().collect();
        lines[lines.len().saturating_sub(count)..].join("\n")
    }

    /// Sends a signal by name, such as `TERM`, `KILL`, `STOP` or `CONT`.
    #[track_caller]
    pub fn signal(&self, name: &str) {
        assert_eq!(self.exited(), None, "the process has ended:\n{}", self.last_lines(20));
        let sent = Command::new("sh").args(["-c", r#"kill -s "$1" "$2""#, "sh", name, &self.id().to_string()]).status();
        assert!(sent.unwrap().success(), "cannot send {name}");
    }

    pub fn exited(&self) -> Option<ExitStatus> {
        let (child, undertaker) = &mut *self.child.lock().unwrap();
        let status = child.try_wait().unwrap()?;
        // The id is free for another process now.
        undertaker.take();
        Some(status)
    }

    #[track_caller]
    pub fn wait(&self) -> ExitStatus {
        eventually("the process ends", || self.exited())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let (child, _) = self.child.get_mut().unwrap_or_else(std::sync::PoisonError::into_inner);
        let _ = child.kill();
        let _ = child.wait();
    }
}

/// A loopback port for a server that cannot take port 0. It lies below the range from which the
/// kernel hands out ports, so it stays free while its server restarts.
pub fn free_port() -> u16 {
    static TAKEN: Mutex<BTreeSet<u16>> = Mutex::new(BTreeSet::new());
    let mut candidates = std::iter::repeat_with(|| fastrand::u16(20_000..32_000)).take(1000);
    let is_free = |port: &u16| TAKEN.lock().unwrap().insert(*port) && TcpListener::bind(("127.0.0.1", *port)).is_ok();
    candidates.find(is_free).expect("no free loopback port")
}
