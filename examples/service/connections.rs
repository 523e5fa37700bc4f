//! Accepting connections, and closing those that do nothing. `axum::serve` would keep them for ever.

use std::pin::pin;
use std::time::Duration;

use axum::Router;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::time::timeout;

/// `idle` is the longest wait for a request's headers, and `deadline` that for its answer.
pub async fn serve(
    mut listener: impl Listener,
    router: Router,
    idle: Duration,
    deadline: Duration,
) -> ! {
    // A client that never reads its answer is waiting for no headers, so each connection also ends of
    // old age, after the request that it has in hand.
    let one_request = deadline + 2 * idle;
    loop {
        let (stream, _) = listener.accept().await;
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(idle)
            .serve_connection(
                TokioIo::new(stream),
                TowerToHyperService::new(router.clone()),
            );
        tokio::spawn(async move {
            let mut connection = pin!(connection);
            if timeout(4 * one_request, connection.as_mut()).await.is_err() {
                connection.as_mut().graceful_shutdown();
                let _ = timeout(one_request, connection).await;
            }
        });
    }
}
