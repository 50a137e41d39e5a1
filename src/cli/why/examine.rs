//! Has one pool planned as the watcher would, and reads the logs that this asks for with the user's rights.

use std::cell::Cell;

use super::read::Reading;
use crate::client::Api;
use crate::config::Config;
use crate::model::cause::Cause;
use crate::model::kind::Kind;
use crate::model::observed::Pod;
use crate::model::text;
use crate::reconcile::report::{Status, StoredReport};
use crate::reconcile::{self, Action, Inputs, LogRead, LogRequest, PoolState, PoolView, Role, Runner, Visibility};
use crate::systems::{Duty, PoolKey};

const LOGS_FOR_A_POOL: usize = 12;
const LOGS_IN_ALL: usize = 100;

pub struct Examiner<'a> {
    api: &'a Api,
    pub reading: &'a Reading,
    /// Empty for all.
    namespace: &'a str,
    pub config: &'a Config,
    logs_left: Cell<usize>,
}

pub struct Examined<'a> {
    pub view: PoolView,
    pub status: Status,
    /// Also one that nothing keeps up any more, whose history still holds.
    pub report: Option<&'a StoredReport>,
    pub is_watched: bool,
}

impl<'a> Examiner<'a> {
    pub fn new(api: &'a Api, reading: &'a Reading, namespace: &'a str, config: &'a Config) -> Self {
        Self { api, reading, namespace, config, logs_left: Cell::new(LOGS_IN_ALL) }
    }

    /// Without `with_logs`, it makes no call.
    pub async fn examine(&self, key: &PoolKey, with_logs: bool) -> Option<Examined<'a>> {
        let (reading, now) = (self.reading, self.reading.began);
        let snapshot = reading.cache.snapshot(key)?;
        let report = reading.cache.report(key).filter(|report| report.belongs_to(&snapshot.pool));
        let kept = report.filter(|report| reading.is_kept(report));
        let unread = text::alternatives(&reading.unread_resources(Some(snapshot.pool.system)));
        let sees = |wanted: &str| reading.has_all_listeners || wanted == self.namespace;
        let visibility = Visibility {
            unread: (!unread.is_empty()).then_some(&unread),
            has_events: !reading.lacks(Kind::Event),
            sees: &sees,
            has_reports: false,
            gap: None,
        };
        // Without the pods, every runner would seem to lack one.
        let snapshot =
            if reading.lacks(Kind::Pod) { reading.cache.store.empty_snapshot(snapshot.pool) } else { snapshot };
        let (config, role) = (self.config, Role::Reader);
        let inputs = Inputs { snapshot: &snapshot, report: kept, visibility, config, namespace_labels: None, role };
        let mut state = PoolState::default();
        let mut plan = reconcile::plan(&inputs, &mut state, now);
        for _ in 0..if with_logs { LOGS_FOR_A_POOL } else { 0 } {
            let Some(Action::ReadLog(request)) = plan.actions.first() else { break };
            let Some(read) = self.read_log(request).await else { break };
            state.log_read(request, read, now);
            plan = reconcile::plan(&inputs, &mut state, now);
        }
        Some(Examined { view: plan.view, status: state.status, report, is_watched: kept.is_some() })
    }

    async fn read_log(&self, request: &LogRequest) -> Option<LogRead> {
        self.logs_left.set(self.logs_left.get().checked_sub(1)?);
        Some(request.digest(self.api.log_tail(&request.pod, &request.container).await.ok().as_deref()))
    }

    /// The end of the log that would explain this cause, if that still exists. A job's own output is left alone.
    pub async fn last_lines(&self, view: &PoolView, cause: Cause, is_shown: impl Fn(&Runner) -> bool) -> Vec<String> {
        let of_runner = |runner: &'_ Runner| -> Option<(Pod, String)> {
            let diagnosis = runner.diagnosis().filter(|it| it.cause == cause && runner.interruption().is_none())?;
            let container = match cause {
                Cause::RunnerNotConnected => runner.ownership.runner_container,
                _ => diagnosis.evidence.exit().and(diagnosis.container.as_deref()),
            };
            Some((runner.pod()?.clone(), container?.to_owned()))
        };
        let listeners = view.listeners.iter().filter(|_| cause == Cause::ListenerFailing);
        let mut ended = listeners.filter_map(|listener| {
            let container = listener.pod.containers.iter().rfind(|container| container.exit().is_some())?;
            Some((Pod::clone(&listener.pod), container.name.to_string()))
        });
        let found = view.runners.iter().filter(|runner| is_shown(runner)).find_map(of_runner).or_else(|| ended.next());
        let Some((pod, container)) = found else { return Vec::new() };
        let request = LogRequest {
            pod: pod.meta.id,
            container: container.into(),
            system: view.pool.system,
            duty: Duty::Runner,
            has_ended: true,
            is_routine: false,
            is_current: false,
            keeps_text: true,
        };
        self.read_log(&request).await.unwrap_or_default().last_lines
    }
}
