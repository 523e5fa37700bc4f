//! The HTTP side: it bounds what each request may cost, and how many are in hand.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, FromRequest, Request, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};
use sundials_ida::{CancelToken, Error, ErrorKind};
use tokio::sync::Semaphore;
use tokio::time::timeout_at;

use crate::model::Pendulum;

const MAX_BODY_BYTES: usize = 4096;

pub struct Limits {
    pub threads: usize,
    pub queue: usize,
    /// Counts from a request's arrival, so it covers the upload and the wait in the queue.
    pub deadline: Duration,
}

struct Service {
    limits: Limits,
    /// One permit per simulation that may run.
    threads: Arc<Semaphore>,
    /// One permit per request that may run or wait.
    places: Arc<Semaphore>,
}

pub fn router(limits: Limits) -> Router {
    let service = Service {
        threads: Arc::new(Semaphore::new(limits.threads)),
        places: Arc::new(Semaphore::new(limits.threads + limits.queue)),
        limits,
    };
    Router::new()
        .route("/simulate", post(simulate))
        .route("/status", get(status))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .with_state(Arc::new(service))
}

async fn status(State(service): State<Arc<Service>>) -> Json<Value> {
    let Limits { threads, queue, .. } = service.limits;
    let running = threads - service.threads.available_permits();
    let in_hand = threads + queue - service.places.available_permits();
    Json(json!({ "running": running, "waiting": in_hand.saturating_sub(running) }))
}

async fn simulate(
    State(service): State<Arc<Service>>,
    request: Request,
) -> Result<Response, Refusal> {
    let deadline = Instant::now() + service.limits.deadline;
    let body = timeout_at(deadline.into(), Bytes::from_request(request, &()))
        .await
        .map_err(|_| Refusal::new(StatusCode::REQUEST_TIMEOUT, "the body came too slowly"))?
        .map_err(|rejection| match rejection.status() {
            status @ StatusCode::PAYLOAD_TOO_LARGE => {
                Refusal::new(status, format!("the body is over {MAX_BODY_BYTES} bytes"))
            }
            status => Refusal::new(status, rejection),
        })?;
    let pendulum = parse(&body)?;

    let busy = |why| Refusal::new(StatusCode::SERVICE_UNAVAILABLE, why);
    let place = service.places.clone().try_acquire_owned();
    let place = place.map_err(|_| busy("the queue is full; try again later"))?;
    let thread = timeout_at(deadline.into(), service.threads.clone().acquire_owned()).await;
    let thread = thread.map_err(|_| busy("the deadline passed in the queue; try again later"))?;

    // If the client leaves, axum drops this future, and with it the guard.
    let guard = CancelOnDrop(CancelToken::new());
    let token = guard.0.clone();
    let work = tokio::task::spawn_blocking(move || {
        // The thread holds the permits, so that they are free only when it is.
        let _permits = (place, thread);
        match pendulum.simulate(deadline, token) {
            Ok(motion) => Ok(Json(motion).into_response()),
            Err(error) if error.kind() != ErrorKind::Cancelled && pendulum.has_settings() => {
                Err(Refusal::field("settings", error))
            }
            Err(error) => Err(error.into()),
        }
    });
    let crashed = |_| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, "the simulation panicked");
    work.await.map_err(crashed)?
}

struct CancelOnDrop(CancelToken);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

fn parse(body: &[u8]) -> Result<Pendulum, Refusal> {
    let malformed = |why: String| Refusal::new(StatusCode::BAD_REQUEST, why);
    // serde would also take an array, as the fields in their order.
    if !body.trim_ascii_start().starts_with(b"{") {
        return Err(malformed("the body must be a JSON object".into()));
    }
    let mut json = serde_json::Deserializer::from_slice(body);
    let pendulum: Pendulum = serde_path_to_error::deserialize(&mut json).map_err(|error| {
        match error.path().iter().next() {
            Some(serde_path_to_error::Segment::Map { key }) => Refusal::field(key, error.inner()),
            _ => malformed(error.inner().to_string()),
        }
    })?;
    json.end().map_err(|error| malformed(error.to_string()))?;
    match pendulum.fault() {
        Some((field, complaint)) => Err(Refusal::field(field, complaint)),
        None => Ok(pendulum),
    }
}

/// An answer other than a motion: `{"error": ...}`, with `"field"` if one is to blame.
struct Refusal(StatusCode, Value);

impl Refusal {
    fn new(status: StatusCode, why: impl ToString) -> Self {
        Self(status, json!({ "error": why.to_string() }))
    }

    fn field(field: &str, why: impl ToString) -> Self {
        let error = format!("{field}: {}", why.to_string());
        Self(
            StatusCode::UNPROCESSABLE_ENTITY,
            json!({ "error": error, "field": field }),
        )
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        if error.kind() != ErrorKind::Cancelled {
            return Self::new(StatusCode::INTERNAL_SERVER_ERROR, error);
        }
        let reached = error.t().unwrap_or(0.0);
        let why = format!("the deadline passed at t = {reached:.3} s; ask for a shorter duration");
        Self::new(StatusCode::GATEWAY_TIMEOUT, why)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, Json(self.1)).into_response()
    }
}
