//! `history`: what the RunnerReports say of each pool's last day.

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::process::ExitCode;
use std::sync::Arc;

use clap::Args;
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use serde_json::json;

use super::kube_args::KubeArgs;
use super::output::{Fatal, print};
use super::times::{duration, episode_state, start_phases, time_of_day};
use super::why::Output;
use crate::client::{Liveness, Query};
use crate::model::clock::{after, whole_seconds};
use crate::model::kind::Kind;
use crate::model::phase::{Phase, PhaseSeconds};
use crate::model::text;
use crate::reconcile::report::StoredReport;
use crate::reconcile::report::history::{Episode, JobRecord, start_percentile};
use crate::reconcile::timings::HISTORY;

#[derive(Args)]
pub struct HistoryArgs {
    /// One pool, whose jobs and episodes are listed too
    pool: Option<String>,
    /// How far to look back, such as 90m or 8h. Reports cover a day
    #[arg(long, default_value = "24h", value_name = "DURATION", value_parser = parse_since)]
    since: SignedDuration,
    /// Look in every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    #[command(flatten)]
    cluster: KubeArgs,
    /// The format of the answer
    #[arg(short, long, default_value = "text")]
    output: Output,
}

/// This is the JSON output, so fields are only ever added.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct PoolHistory {
    namespace: String,
    name: String,
    /// From when on anything is known. Counts are kept by the hour, so they may begin up to an hour earlier.
    from: Timestamp,
    /// If not, the history ends where its watcher did.
    watched: bool,
    jobs: u64,
    interrupted: BTreeMap<String, u64>,
    median_start_seconds: Option<u32>,
    p95_start_seconds: Option<u32>,
    slowest_phase: Option<Phase>,
    not_ready_seconds: i64,
    at_maximum_seconds: i64,
    not_watched_seconds: i64,
    recent_jobs: Vec<Arc<JobRecord>>,
    episodes: Vec<Arc<Episode>>,
}

fn parse_since(text: &str) -> Result<SignedDuration, String> {
    let span: jiff::Span = text.trim().parse().map_err(|_| "write a duration such as 90m or 8h")?;
    let duration = span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok();
    duration
        .filter(SignedDuration::is_positive)
        .ok_or_else(|| "write a duration of more than 0, in days at most".to_owned())
}

pub async fn run(args: HistoryArgs) -> Result<ExitCode, Fatal> {
    let api = args.cluster.connect().await?;
    let namespace = if args.all_namespaces { "" } else { api.default_namespace() };
    let mut reports = Vec::new();
    let query = Query::new(Kind::RunnerReport, namespace, "", "");
    match api.list(&query, |report| reports.push(StoredReport::read(&report, api.now()))).await {
        Err(error) if error.code() == Some(404) => {
            return Err(Fatal(
                "this cluster has no RunnerReports: history is kept by the watcher, so install runner-gate".to_owned(),
            ));
        }
        listed => listed.map_err(Fatal::while_("cannot list runnerreports"))?,
    }
    if let Some(name) = args.pool.as_deref().map(str::trim) {
        let guess =
            text::nearest(name, reports.iter().map(|report| report.meta.id.name.as_str())).map(text::did_you_mean);
        reports.retain(|report| report.meta.id.name == name || report.pool_name() == Some(name));
        if reports.is_empty() {
            let hint = guess.unwrap_or_else(|| "check the name and the namespace".to_owned());
            return Err(Fatal(format!("no pool named {} has a RunnerReport; {hint}", text::quote(name))));
        }
    }
    let mut is_watching: BTreeMap<&str, bool> =
        reports.iter().map(|report| (&*report.status.managed_by, true)).collect();
    for (install, is_watching) in &mut is_watching {
        *is_watching = api.install_liveness(install).await != Liveness::Gone;
    }
    let now = whole_seconds(api.now());
    let from = after(now, -args.since.min(HISTORY));
    let pools: Vec<PoolHistory> =
        reports.iter().map(|report| sum_up(report, is_watching[&*report.status.managed_by], from, now)).collect();
    print(&match args.output {
        Output::Json => format!("{:#}\n", json!({"time": now, "from": from, "pools": pools})),
        Output::Text => render(&pools, args.since > HISTORY, from, now),
    })?;
    Ok(ExitCode::SUCCESS)
}

fn sum_up(report: &StoredReport, watched: bool, from: Timestamp, now: Timestamp) -> PoolHistory {
    let history = &report.status.history;
    let hours = || history.hours.iter().filter(|hour| after(hour.from, SignedDuration::from_hours(1)) > from);
    let episodes: Vec<Arc<Episode>> = history.episodes.iter().filter(|it| it.overlaps(from, now)).cloned().collect();
    let seconds_in = |kind: &str| {
        let spans = episodes.iter().filter(|episode| episode.kind == kind);
        spans.map(|it| (it.to.unwrap_or(now).min(now).as_second() - it.from.max(from).as_second()).max(0)).sum()
    };
    let (mut phases, mut interrupted) = (PhaseSeconds::default(), BTreeMap::new());
    for hour in hours() {
        phases.add_start(&hour.phases);
        for count in &hour.interrupted {
            *interrupted.entry(count.cause.to_string()).or_default() += u64::from(count.jobs);
        }
    }
    let is_in_period = |job: &&Arc<JobRecord>| job.ended_at.unwrap_or(job.started_at) >= from;
    PoolHistory {
        namespace: report.meta.id.namespace.to_string(),
        name: report.meta.id.name.to_string(),
        from: from.max(report.meta.created),
        watched,
        jobs: hours().map(|hour| u64::from(hour.jobs)).sum(),
        interrupted,
        median_start_seconds: start_percentile(hours(), 50),
        p95_start_seconds: start_percentile(hours(), 95),
        slowest_phase: phases.slowest(),
        not_ready_seconds: seconds_in(Episode::NOT_READY),
        at_maximum_seconds: seconds_in(Episode::AT_MAXIMUM),
        not_watched_seconds: seconds_in(Episode::NOT_WATCHED),
        recent_jobs: history.recent_jobs.iter().filter(is_in_period).cloned().collect(),
        episodes,
    }
}

fn render(pools: &[PoolHistory], is_cut: bool, from: Timestamp, now: Timestamp) -> String {
    if pools.is_empty() {
        return "No pool here has a RunnerReport.\n".to_owned();
    }
    let or_dash = |text: String| if text.is_empty() { "-".to_owned() } else { text };
    let time = |seconds: i64| if seconds == 0 { "-".to_owned() } else { duration(seconds) };
    let start = |seconds: Option<u32>| or_dash(seconds.map(|seconds| duration(seconds.into())).unwrap_or_default());
    let row = |pool: &PoolHistory| {
        let causes: Vec<String> = pool.interrupted.iter().map(|(cause, count)| format!("{count} {cause}")).collect();
        vec![
            format!("{}/{}", pool.namespace, pool.name),
            pool.jobs.to_string(),
            start(pool.median_start_seconds),
            start(pool.p95_start_seconds),
            pool.slowest_phase.map_or("-", Phase::name).to_owned(),
            time(pool.not_ready_seconds),
            time(pool.at_maximum_seconds),
            or_dash(causes.join(", ")),
        ]
    };
    let heading =
        ["POOL", "JOBS", "MEDIAN START", "P95 START", "LONGEST PHASE", "NOT READY", "AT MAXIMUM", "INTERRUPTED"];
    let mut out = format!("Since {} UTC:\n{}", time_of_day(from, now), table(&heading, pools.iter().map(row)));
    if let [pool] = pools {
        let job_row = |job: &Arc<JobRecord>| {
            vec![
                time_of_day(job.started_at, now),
                or_dash(format!("{} {}", job.repository, job.job).trim().to_owned()),
                or_dash(job.run_id.map(|run| run.to_string()).unwrap_or_default()),
                job.runner.to_string(),
                or_dash(job.cause.to_string()),
                match job.phases.start() {
                    0 => "-".to_owned(),
                    seconds => format!("{}: {}", duration(seconds.into()), start_phases(job)),
                },
            ]
        };
        let episode_row = |episode: &Arc<Episode>| {
            let to = episode.to.map_or_else(|| "now".to_owned(), |to| time_of_day(to, now));
            let lasted = episode.to.unwrap_or(now).as_second() - episode.from.as_second();
            vec![time_of_day(episode.from, now), to, duration(lasted), episode_state(episode)]
        };
        if !pool.recent_jobs.is_empty() {
            let heading = ["TAKEN", "JOB", "RUN", "RUNNER", "INTERRUPTED", "START"];
            let _ = write!(out, "\n{}", table(&heading, pool.recent_jobs.iter().rev().map(job_row)));
        }
        if !pool.episodes.is_empty() {
            let _ = write!(
                out,
                "\n{}",
                table(&["FROM", "TO", "FOR", "THE POOL WAS"], pool.episodes.iter().rev().map(episode_row))
            );
        }
    }
    let mut gaps: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for pool in pools {
        let notes = [
            (pool.from > from).then(|| format!("Nothing is known from before {}", time_of_day(pool.from, now))),
            (pool.not_watched_seconds > 0)
                .then(|| format!("Nothing was watching for {}", duration(pool.not_watched_seconds))),
            (!pool.watched).then(|| "Nothing is watching now, and the history ends where its watcher did".to_owned()),
        ];
        for note in notes.into_iter().flatten() {
            gaps.entry(note).or_default().push(&pool.name);
        }
    }
    for (note, names) in gaps {
        let which = if names.len() > 3 { text::count(names.len(), "pool") } else { names.join(", ") };
        let _ = writeln!(out, "Gap: {note} ({which}).");
    }
    if is_cut {
        out += "Reports cover a day. For longer, query Prometheus as docs/monitoring.md shows.\n";
    }
    out
}

fn table(heading: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let plain = |row: Vec<String>| row.iter().map(|cell| text::excerpt(cell, 200)).collect();
    let rows: Vec<Vec<String>> =
        [heading.iter().map(ToString::to_string).collect()].into_iter().chain(rows.map(plain)).collect();
    let widths: Vec<usize> = (0..heading.len())
        .map(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0))
        .collect();
    let mut out = String::new();
    for row in &rows {
        let cells: Vec<String> = row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        let _ = writeln!(out, "{}", cells.join("   ").trim_end());
    }
    out
}
