//! Storing RunnerReports.

use serde_json::json;

use crate::client::{Api, Error, Target};
use crate::model::kind::Kind;
use crate::model::observed::Meta;
use crate::reconcile::report::{self, Status, StoredReport};
use crate::systems::Pool;

/// One write of a pool's report.
pub struct ReportWrite {
    pool: Pool,
    /// The report as it was last seen, and whether all but its status was right.
    known: Option<(Meta, bool)>,
    status: Status,
}

/// What was sent, and what the API server made of it.
pub type Stored = Box<(Status, StoredReport)>;

impl ReportWrite {
    pub fn new(pool: &Pool, known: Option<&StoredReport>, status: Status) -> Self {
        Self { pool: pool.clone(), known: known.map(|known| (known.meta.clone(), known.is_framed_for(pool))), status }
    }

    /// Fails if anyone else has written the report since it was last seen, a new leader included.
    pub async fn store(self, api: &Api) -> Result<Stored, Error> {
        let (key, mut report) = (&self.pool.key, report::frame(&self.pool));
        let target = Target::named(Kind::RunnerReport, &key.namespace, &key.name);
        match self.known {
            None => report = api.create(Target::all(Kind::RunnerReport, &key.namespace), &report).await?,
            Some((known, is_framed)) => {
                json_patch::merge(&mut report, &json!({"metadata": {"resourceVersion": known.version}}));
                if !is_framed {
                    report = api.replace(target, &report).await?;
                }
            }
        }
        if let Some(fields) = report.as_object_mut() {
            fields.insert("status".to_owned(), json!(self.status));
        }
        let stored = api.replace(target.status(), &report).await?;
        Ok(Box::new((self.status, StoredReport::read(&stored, api.now()))))
    }
}
