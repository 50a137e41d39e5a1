//! Writes a fixed file.

use std::io::{self, Write as _};
use std::path::Path;

/// Replaces a file whole or not at all. A link stays a link, and the permissions stay.
pub fn replace(path: &Path, before: &[u8], after: &[u8]) -> io::Result<()> {
    let path = path.canonicalize()?;
    let metadata = path.metadata()?;
    if !metadata.is_file() || metadata.permissions().readonly() {
        return Err(io::Error::other("it is read-only, or no regular file"));
    }
    match std::fs::read(&path)? {
        // Two inputs are links to one file.
        now if now == after => return Ok(()),
        now if now != before => return Err(io::Error::other("it has changed since it was read")),
        _ => {}
    }
    let temporary = path.with_file_name(format!(".runner-gate-{:016x}", fastrand::u64(..)));
    let mut file = std::fs::File::create_new(&temporary)?;
    // Only root may give a file away, and only root needs to.
    #[cfg(unix)]
    let _ = {
        use std::os::unix::fs::{MetadataExt, fchown};
        fchown(&file, Some(metadata.uid()), Some(metadata.gid()))
    };
    let written = file
        .set_permissions(metadata.permissions())
        .and_then(|()| file.write_all(after))
        .and_then(|()| file.sync_all());
    written.and_then(|()| std::fs::rename(&temporary, &path)).inspect_err(|_| _ = std::fs::remove_file(&temporary))
}
