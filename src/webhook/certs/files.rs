//! A certificate in a folder: `tls.crt` and `tls.key`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use super::issue::{self, Bundle};
use super::{Error, Store, log_change};

fn read(dir: &Path, name: &str) -> Result<String, Error> {
    let path = dir.join(name);
    std::fs::read(&path)
        .map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
        .map_err(|source| Error::Read { path, source })
}

pub fn load(dir: &Path, store: &Store) -> Result<(), Error> {
    store.install(&read(dir, "tls.crt")?, &read(dir, "tls.key")?)
}

/// Picks up new files for as long as it runs. It polls, because notifications miss the symlink swap of a mounted Secret.
pub async fn reload(dir: PathBuf, store: Arc<Store>) {
    let mut failure = String::new();
    loop {
        tokio::time::sleep(Duration::from_secs(1)).await;
        log_change(&mut failure, load(&dir, &store), "keeping the last good certificate");
    }
}

/// Makes `ca.crt`, `tls.crt` and `tls.key` for loopback if they are missing or expired. Someone else's working pair
/// is never overwritten, and neither is one that cannot be read. The CA's key is not kept, so it can sign nothing else.
pub fn create_for_loopback(dir: &Path) -> Result<(), Error> {
    let now = Timestamp::now();
    if dir.join("tls.crt").exists() && dir.join("tls.key").exists() {
        let certificate = read(dir, "tls.crt")?;
        let (_, expires) = super::load(&certificate, &read(dir, "tls.key")?)?;
        if expires > now && (dir.join("ca.crt").exists() || !issue::is_ours(&certificate)) {
            return Ok(());
        }
    }
    let names = ["localhost", "127.0.0.1", "::1"].map(str::to_owned);
    let bundle = Bundle::default().renewed(&names, SignedDuration::from_hours(365 * 24), now, true)?;
    std::fs::create_dir_all(dir).map_err(|source| Error::Write { path: dir.to_owned(), source })?;
    for (name, pem, mode) in [
        ("ca.crt", &bundle.authorities, 0o644),
        ("tls.key", &bundle.key, 0o600),
        ("tls.crt", &bundle.certificate, 0o644),
    ] {
        let path = dir.join(name);
        write(&path, pem, mode).map_err(|source| Error::Write { path, source })?;
    }
    Ok(())
}

fn write(path: &Path, text: &str, mode: u32) -> std::io::Result<()> {
    use std::os::unix::fs::OpenOptionsExt;
    // A mode only applies to a new file.
    let _ = std::fs::remove_file(path);
    std::fs::File::options().write(true).create_new(true).mode(mode).open(path)?.write_all(text.as_bytes())
}
