//! Reading request bodies within the bounds of [`Memory`].

use std::time::Duration;

use axum::body::{Body, HttpBody};
use http::{Request, StatusCode, header};
use http_body_util::BodyExt;
use tokio::time::{Instant, timeout, timeout_at};

use super::memory::{self, LARGEST_BODY, MEDIUM_BODY, Memory, Room, SMALL_BODY};

/// For the wait for room, and again for the body to arrive.
pub const PATIENCE: Duration = Duration::from_secs(10);
/// A body that takes longer than this counts as slow.
const PROMPTLY: Duration = Duration::from_millis(50);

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
    #[error("too many large or slow reviews at once")]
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

/// A body, holding its room.
pub struct Received {
    pub bytes: Vec<u8>,
    room: Option<Room>,
}

impl Received {
    pub fn is_small(&self) -> bool {
        self.room.is_none()
    }

    pub fn is_large(&self) -> bool {
        self.bytes.len() > MEDIUM_BODY
    }
}

/// Only so many bodies may be slow at once, since each keeps an active connection from an ordinary review.
pub async fn read(request: Request<Body>, memory: &Memory) -> Result<Received, Error> {
    let mut reading = std::pin::pin!(read_or_skip(request, memory));
    if let Ok(result) = timeout(PROMPTLY, &mut reading).await {
        return result;
    }
    let _turn = memory.slow_bodies.try_acquire().map_err(|_| Error::Busy)?;
    reading.await
}

async fn read_or_skip(request: Request<Body>, memory: &Memory) -> Result<Received, Error> {
    let (head, mut body) = request.into_parts();
    let media_type = head.headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok()?.split(';').next());
    let result = if media_type.is_some_and(|name| name.trim().eq_ignore_ascii_case("application/json")) {
        receive(&mut body, memory).await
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

async fn receive(body: &mut Body, memory: &Memory) -> Result<Received, Error> {
    let declared = body.size_hint().exact().map(|length| usize::try_from(length).unwrap_or(usize::MAX));
    if declared.is_some_and(|length| length > LARGEST_BODY) {
        return Err(Error::TooLarge);
    }
    let mut received = Received { bytes: Vec::new(), room: None };
    let mut deadline = Instant::now() + PATIENCE;
    while let Some(frame) = timeout_at(deadline, body.frame()).await.map_err(|_| Error::Slow)? {
        let Ok(data) = frame.map_err(|_| Error::Broken)?.into_data() else { continue };
        let length = received.bytes.len() + data.len();
        if length > LARGEST_BODY {
            return Err(Error::TooLarge);
        }
        // Room is claimed once data arrives, not on the word of a header.
        if length > received.bytes.capacity() {
            let step = [SMALL_BODY, MEDIUM_BODY].into_iter().find(|step| length <= *step).unwrap_or(LARGEST_BODY);
            let size = declared.unwrap_or(step);
            if size > SMALL_BODY {
                received.room = Some(timeout(PATIENCE, memory.for_body(size)).await.ok().flatten().ok_or(Error::Busy)?);
                deadline = Instant::now() + PATIENCE;
            }
            let earlier = std::mem::replace(&mut received.bytes, memory::buffer(size));
            received.bytes.extend_from_slice(&earlier);
        }
        received.bytes.extend_from_slice(&data);
    }
    Ok(received)
}
