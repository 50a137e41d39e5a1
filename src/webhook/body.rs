//! Reading request bodies within a memory budget.
//!
//! A small body needs no budget. Medium and large ones each have their own, so that a flood of large bodies
//! delays only other large ones.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use http::{Request, StatusCode, header};
use http_body_util::BodyExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

/// A review can hold two objects of 3 MiB.
const LIMIT: usize = 7 << 20;
const SMALL: usize = 16 << 10;
const MEDIUM: usize = 256 << 10;
/// For the wait for room, and again for the body to arrive.
pub const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the content type must be application/json")]
    ContentType,
    #[error("the body is over the limit of 7 MiB")]
    TooLarge,
    #[error("the body did not arrive within 10 s")]
    Slow,
    #[error("the body was cut off")]
    Broken,
    #[error("too many large reviews at once")]
    Busy,
}

impl Error {
    pub fn status(&self) -> StatusCode {
        match self {
            Self::ContentType => StatusCode::UNSUPPORTED_MEDIA_TYPE,
            Self::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::Slow => StatusCode::REQUEST_TIMEOUT,
            Self::Broken => StatusCode::BAD_REQUEST,
            Self::Busy => StatusCode::SERVICE_UNAVAILABLE,
        }
    }
}

pub struct Budget {
    medium: Arc<Semaphore>,
    large: Arc<Semaphore>,
}

/// A body, holding its share of the budget.
pub struct Received {
    pub bytes: Vec<u8>,
    share: Option<OwnedSemaphorePermit>,
}

impl Received {
    pub fn is_small(&self) -> bool {
        self.share.is_none()
    }

    pub fn is_large(&self) -> bool {
        self.bytes.len() > MEDIUM
    }
}

impl Default for Budget {
    fn default() -> Self {
        Self { medium: Semaphore::new(32 * MEDIUM).into(), large: Semaphore::new(3 * LIMIT).into() }
    }
}

impl Budget {
    pub async fn read(&self, request: Request<Body>) -> Result<Received, Error> {
        let (head, mut body) = request.into_parts();
        let media_type =
            head.headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok()?.split(';').next());
        let result = if media_type.is_some_and(|name| name.trim().eq_ignore_ascii_case("application/json")) {
            self.receive(&mut body).await
        } else {
            Err(Error::ContentType)
        };
        // A client that is still sending would see a reset connection in place of our answer.
        if matches!(result, Err(Error::TooLarge | Error::ContentType | Error::Busy))
            && !head.headers.contains_key(header::EXPECT)
        {
            let _ = timeout(PATIENCE, async { while let Some(Ok(_)) = body.frame().await {} }).await;
        }
        result
    }

    async fn receive(&self, body: &mut Body) -> Result<Received, Error> {
        let declared = body.size_hint().exact().map(|length| usize::try_from(length).unwrap_or(usize::MAX));
        if declared.is_some_and(|length| length > LIMIT) {
            return Err(Error::TooLarge);
        }
        let mut received = Received { bytes: Vec::new(), share: None };
        let mut deadline = tokio::time::Instant::now() + PATIENCE;
        let mut room = SMALL;
        while let Some(frame) = tokio::time::timeout_at(deadline, body.frame()).await.map_err(|_| Error::Slow)? {
            let Ok(data) = frame.map_err(|_| Error::Broken)?.into_data() else { continue };
            let length = received.bytes.len() + data.len();
            if length > LIMIT {
                return Err(Error::TooLarge);
            }
            // The budget is claimed once data arrives, not on the word of a header.
            if length > room {
                room = declared.unwrap_or(if length > MEDIUM { LIMIT } else { MEDIUM });
                let budget = Arc::clone(if room > MEDIUM { &self.large } else { &self.medium });
                let share = timeout(PATIENCE, budget.acquire_many_owned(u32::try_from(room).unwrap_or(u32::MAX))).await;
                received.share = Some(share.ok().and_then(Result::ok).ok_or(Error::Busy)?);
                deadline = tokio::time::Instant::now() + PATIENCE;
            }
            // Not left to the vector, whose doubling would outgrow the room.
            if length > received.bytes.capacity() {
                received.bytes.reserve_exact(declared.unwrap_or(room).min(room).saturating_sub(received.bytes.len()));
            }
            received.bytes.extend_from_slice(&data);
        }
        Ok(received)
    }
}
