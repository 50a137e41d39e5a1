//! The reads that admission makes beyond single objects.

use http::Method;
use serde_json::Value;

use super::{Api, Error, Target};
use crate::model::json::Json;
use crate::model::kind::Kind;

impl Api {
    /// The API server's version, such as `v1.34.3`.
    pub async fn server_version(&self) -> Result<String, Error> {
        Ok(self.get_json("/version".to_owned()).await?["gitVersion"].owned())
    }

    /// The first few objects in any namespace that match. `selector` is the query parameter, such as `("labelSelector", "a=b")`.
    pub async fn search(&self, kind: Kind, selector: (&str, &str)) -> Result<Vec<Value>, Error> {
        // Version 0 lets the API server answer from its cache, where etcd would have to read every object of the kind.
        let url = Target::all(kind, "").url(&[selector, ("resourceVersion", "0"), ("limit", "20")])?;
        match self.get_json(url).await {
            Err(error) if error.code() == Some(404) => Ok(Vec::new()),
            list => Ok(list?["items"].items().iter().take(20).cloned().collect()),
        }
    }

    async fn get_json(&self, url: String) -> Result<Value, Error> {
        serde_json::from_slice(&self.fetch(Method::GET, url, None).await?).map_err(|error| Error::transport(&error))
    }
}
