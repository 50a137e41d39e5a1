//! Reads the cluster's Nodes and NodePools when a pool's template is judged. Nothing watches them.

use tokio::sync::Mutex;
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;

use crate::client::{Api, Error, Query};
use crate::model::capacity::{Candidate, Capacity};
use crate::model::kind::Kind;

/// A larger cluster is not read to its end, which bounds the time and the memory.
const MOST_NODES: usize = 1000;
/// cluster-autoscaler keeps this ConfigMap in its own namespace.
const AUTOSCALER_STATUS: &str = "metadata.name=cluster-autoscaler-status";

/// Makes one read at a time, and shares it with those who waited for it.
#[derive(Default)]
pub struct CapacityReader {
    /// The latest answer, and when it came.
    latest: Mutex<Option<(Instant, Option<Capacity>)>>,
}

impl CapacityReader {
    /// `None` if the cluster is too large, or has a NodePool that cannot be read. With `any_age`, the first answer serves for good.
    pub async fn read(&self, api: &Api, deadline: Instant, any_age: bool) -> Result<Option<Capacity>, Error> {
        let asked = Instant::now();
        let shared = async {
            let mut latest = self.latest.lock().await;
            if let Some((_, capacity)) = latest.as_ref().filter(|(came, _)| any_age || *came > asked) {
                return Ok(capacity.clone());
            }
            let capacity = read(api).await?;
            *latest = Some((Instant::now(), capacity.clone()));
            Ok(capacity)
        };
        timeout_at(deadline, shared).await.unwrap_or(Err(Error::Timeout))
    }
}

async fn read(api: &Api) -> Result<Option<Capacity>, Error> {
    let Some(nodes) = nodes(api).await? else { return Ok(None) };
    let (pools, status) =
        tokio::join!(node_pools(api), api.search(Kind::ConfigMap, ("fieldSelector", AUTOSCALER_STATUS)));
    let may_have_autoscaler = !status.is_ok_and(|found| found.is_empty());
    Ok(pools?.map(|pools| Capacity::of_cluster(nodes, pools, may_have_autoscaler)))
}

async fn nodes(api: &Api) -> Result<Option<Vec<Candidate>>, Error> {
    let (mut nodes, too_many, query) = (Vec::new(), CancellationToken::new(), Query::new(Kind::Node, "", "", ""));
    let list = api.list(&query, |node| {
        nodes.push(Candidate::node(&node));
        if nodes.len() > MOST_NODES {
            too_many.cancel();
        }
    });
    too_many.run_until_cancelled(list).await.transpose()?;
    Ok((nodes.len() <= MOST_NODES).then_some(nodes))
}

async fn node_pools(api: &Api) -> Result<Option<Vec<Candidate>>, Error> {
    let mut pools = Vec::new();
    match api.list(&Query::new(Kind::NodePool, "", "", ""), |pool| pools.push(Candidate::node_pool(&pool))).await {
        Err(error) if error.code() == Some(404) => {}
        // The API server checks the permission before it looks for the kind.
        Err(error) if error.code() == Some(403) && api.served_version(Kind::NodePool).await?.is_none() => {}
        listed => listed?,
    }
    Ok(pools.into_iter().collect())
}
