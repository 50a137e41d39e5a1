//! `--render`: runs the user's own helm, kustomize and helmfile, with bounds on their time and output.

use std::collections::BTreeSet;
use std::io::{self, Read, Write};
use std::process::{self, Stdio};
use std::rc::Rc;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use crate::check::rendering::{Command, Rendering};
use crate::check::report::Report;
use crate::manifest::secrets;
use crate::model::text;
use crate::yaml::limits::MAX_BYTES;

/// For one command, and for all of them.
const TIMEOUT: Duration = Duration::from_mins(1);
const TOTAL_TIMEOUT: Duration = Duration::from_mins(10);
const TOTAL_BYTES: usize = 4 * MAX_BYTES;
/// Helm finds no plugin, and helmfile runs neither hooks nor the commands in its templates.
const ENVIRONMENT: [(&str, &str); 5] = [
    ("HELM_PLUGINS", "/nonexistent"),
    ("HELM_NO_PLUGINS", "1"),
    ("HELMFILE_DISABLE_INSECURE_FEATURES", "true"),
    ("HELMFILE_DISABLE_HOOKS", "true"),
    ("HELMFILE_UPGRADE_NOTICE_DISABLED", "true"),
];

/// The output of each command that would settle something unread, or why there is none.
pub fn all(report: &Report) -> Vec<Rendering> {
    let commands: BTreeSet<&Command> =
        report.unread.values().filter_map(|unread| unread.commands.as_ref()).flatten().collect();
    let (end, mut size) = (Instant::now() + TOTAL_TIMEOUT, 0);
    let outputs = commands.into_iter().map(|command| {
        let has_room = Instant::now() < end && size < TOTAL_BYTES;
        let output = if has_room {
            run(command, TIMEOUT)
        } else {
            Err("was not run, since those before it used up the time or the room".to_owned())
        };
        size += output.as_ref().map_or(0, Vec::len);
        (command.clone(), output.map(Rc::from).map_err(|why| format!("{} {why}", command.program())))
    });
    outputs.collect()
}

fn run(command: &Command, timeout: Duration) -> Result<Vec<u8>, String> {
    let mut program = process::Command::new(command.program());
    program.args(command.arguments()).arg(&command.path).envs(ENVIRONMENT);
    output(program, command.input(), timeout)
}

fn output(mut program: process::Command, input: &str, timeout: Duration) -> Result<Vec<u8>, String> {
    let end = Instant::now() + timeout;
    let started = program.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = started.map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => "is not on the PATH".to_owned(),
        _ => format!("cannot be started: {error}"),
    })?;
    let (stdin, input) = (child.stdin.take(), input.to_owned());
    std::thread::spawn(move || stdin.map(|mut stdin| stdin.write_all(input.as_bytes())));
    let (printed, complained) = (read(child.stdout.take()), read(child.stderr.take()));
    let wait = |stream: &Receiver<Vec<u8>>| stream.recv_timeout(end.saturating_duration_since(Instant::now())).ok();
    let printed = wait(&printed);
    let is_too_large = printed.as_ref().is_some_and(|bytes| bytes.len() > MAX_BYTES);
    let mut status = None;
    while status.is_none() && !is_too_large && Instant::now() < end {
        status = child.try_wait().ok().flatten();
        std::thread::sleep(Duration::from_millis(if status.is_none() { 5 } else { 0 }));
    }
    let _ = (child.kill(), child.wait());
    match (printed, status) {
        _ if is_too_large => Err(format!("printed more than the limit of {} MiB", MAX_BYTES >> 20)),
        (Some(bytes), Some(status)) if status.success() && bytes.contains(&0) => {
            Err("printed something that is no text".to_owned())
        }
        (Some(bytes), Some(status)) if status.success() => Ok(bytes),
        (Some(_), Some(status)) => {
            let complaint = String::from_utf8_lossy(&wait(&complained).unwrap_or_default()).into_owned();
            // What follows the error's own line may quote the values.
            let line = complaint
                .lines()
                .find(|line| line.to_ascii_lowercase().starts_with("err"))
                .or(complaint.lines().next());
            let line = line.filter(|line| !secrets::is_in_line(line) && !line.contains("kind: Secret"));
            Err(format!("failed: {}", line.map_or_else(|| status.to_string(), |line| text::excerpt(line, 300))))
        }
        _ => Err(format!("did not end within {} seconds", timeout.as_secs())),
    }
}

/// Reads a stream to its end, or to one byte past the limit.
fn read(stream: Option<impl Read + Send + 'static>) -> Receiver<Vec<u8>> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let mut bytes = Vec::new();
        let _ = stream.map(|stream| stream.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes));
        sender.send(bytes)
    });
    receiver
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shell(script: &str, timeout: Duration) -> Result<Vec<u8>, String> {
        let mut program = process::Command::new("sh");
        program.args(["-c", script]);
        output(program, "given", timeout)
    }

    #[test]
    fn a_tool_is_bounded_in_time_and_output() {
        assert_eq!(shell("cat", TIMEOUT), Ok(b"given".into()));
        assert_eq!(shell("exec yes", TIMEOUT), Err("printed more than the limit of 32 MiB".to_owned()));
        assert_eq!(shell("exec sleep 600", Duration::from_millis(20)), Err("did not end within 0 seconds".to_owned()));
        let failure = shell("echo 'WARNING: a\nError: b\nsecret: c' >&2; exit 1", TIMEOUT);
        assert_eq!(failure, Err("failed: Error: b".to_owned()));
        assert_eq!(shell("echo 'Error: [token: a]' >&2; exit 1", TIMEOUT), Err("failed: exit status: 1".to_owned()));
    }
}
