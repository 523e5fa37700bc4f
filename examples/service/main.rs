//! The solver behind a web service, where no request may hold up or bloat the process.
//!
//! ```text
//! curl 127.0.0.1:3000/simulate -d '{"angle": 2, "duration": 5, "samples": 6}'
//! curl 127.0.0.1:3000/status
//! ```
//!
//! `model.rs` has the pendulum and the fields of a request, `server.rs` the limits on
//! requests, and `connections.rs` those on connections.

mod connections;
mod model;
mod server;
#[cfg(test)]
mod tests;

use std::io::Write;
use std::net::Ipv4Addr;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Parser;
use tokio::net::TcpListener;

/// Simulates pendulums over HTTP, for this machine only: POST /simulate and GET /status
#[derive(Parser)]
struct Flags {
    /// The port on 127.0.0.1; 0 picks a free one
    #[arg(long, default_value_t = 3000)]
    port: u16,
    /// How many simulations may run at once
    #[arg(long, value_name = "COUNT", default_value_t = 2, value_parser = common::whole_number(1, 256))]
    threads: usize,
    /// How many more may wait
    #[arg(long, value_name = "COUNT", default_value_t = 16, value_parser = common::whole_number(0, 10_000))]
    queue: usize,
    /// How long a request may take, waiting included
    #[arg(long, value_name = "SECONDS", default_value_t = 2.0, value_parser = common::seconds(3600.0))]
    deadline: f64,
    /// How long a connection may wait for a request's headers
    #[arg(long, value_name = "SECONDS", default_value_t = 5.0, value_parser = common::seconds(3600.0))]
    idle: f64,
}

fn main() -> ExitCode {
    common::main(run)
}

#[tokio::main]
async fn run(flags: Flags, stdout: &mut dyn Write) -> Result<()> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, flags.port))
        .await
        .with_context(|| format!("cannot listen on --port {}", flags.port))?;
    writeln!(stdout, "Listening on http://{}", listener.local_addr()?)?;
    let [deadline, idle] = [flags.deadline, flags.idle].map(Duration::from_secs_f64);
    let router = server::router(server::Limits {
        threads: flags.threads,
        queue: flags.queue,
        deadline,
    });
    connections::serve(listener, router, idle, deadline).await
}
