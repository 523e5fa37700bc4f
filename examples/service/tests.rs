//! Each test starts its own server on a free port, and talks to it over HTTP.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::thread;
use std::time::{Duration, Instant};

use clap::Parser;
use common::testing::refuses;
use serde_json::{Value, json};

use super::{Flags, run};

/// Hours of work, so only a deadline or a cancellation ends it.
const ENDLESS: &str = r#"{"length": 0.001, "gravity": 1000, "duration": 1e6}"#;
/// Makes a broken test fail rather than hang.
const PATIENCE: Duration = Duration::from_secs(60);

struct Server(SocketAddr);

impl Server {
    fn start(flags: &str) -> Self {
        let flags = Flags::parse_from(format!("service --port 0 {flags}").split_whitespace());
        let (printed, mut stdout) = io::pipe().unwrap();
        thread::spawn(move || run(flags, &mut stdout));
        let line = BufReader::new(printed).lines().next().unwrap().unwrap();
        let address: SocketAddr = line.split_once("http://").unwrap().1.parse().unwrap();
        assert!(address.ip().is_loopback());
        Self(address)
    }

    /// Sends a request that announces `length` bytes, without waiting for the answer.
    fn open(&self, target: &str, length: usize, body: &str) -> TcpStream {
        let mut stream = TcpStream::connect(self.0).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let headers = format!(
            "Host: {}\r\nConnection: close\r\nContent-Length: {length}",
            self.0
        );
        let request = format!("{target} HTTP/1.1\r\n{headers}\r\n\r\n{body}");
        stream.write_all(request.as_bytes()).unwrap();
        stream
    }

    fn submit(&self, body: &str) -> TcpStream {
        self.open("POST /simulate", body.len(), body)
    }

    fn post(&self, body: &str) -> (u16, Value) {
        answer(self.submit(body))
    }

    fn await_status(&self, running: usize, waiting: usize) {
        let (wanted, started) = (
            json!({ "running": running, "waiting": waiting }),
            Instant::now(),
        );
        while answer(self.open("GET /status", 0, "")).1 != wanted {
            assert!(
                started.elapsed() < PATIENCE,
                "the status never became {wanted}"
            );
            thread::sleep(Duration::from_millis(5));
        }
    }
}

fn answer(mut stream: TcpStream) -> (u16, Value) {
    let mut text = String::new();
    stream.read_to_string(&mut text).unwrap();
    let (head, body) = text.split_once("\r\n\r\n").unwrap();
    let status = head.split(' ').nth(1).unwrap().parse().unwrap();
    (status, serde_json::from_str(body).unwrap())
}

#[test]
fn senseless_flags_are_refused() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let taken = taken.local_addr().unwrap().port().to_string();
    refuses(run, "--port", &["-1", "65536", &taken]);
    refuses(run, "--threads", &["0"]);
    refuses(run, "--queue", &["-1"]);
    refuses(run, "--deadline", &["0", "NaN", "1e300"]);
    refuses(run, "--idle", &["0", "-1"]);
}

#[test]
fn a_small_swing_is_a_damped_cosine() {
    let request = r#"{"length": 2, "gravity": 10, "damping": 2, "angle": 0.001, "duration": 3, "samples": 7}"#;
    let (status, motion) = Server::start("--deadline 60").post(request);
    assert_eq!((status, motion["t"].as_array().unwrap().len()), (200, 7));
    for k in 0..7 {
        let t = k as f64 / 2.0;
        let (size, (sin, cos)) = (0.001 * (-t).exp(), (2.0 * t).sin_cos());
        let error = |name: &str, exact: f64| (motion[name][k].as_f64().unwrap() - exact).abs();
        assert!(error("t", t) < 1e-15);
        assert!(error("angle", size * (cos + sin / 2.0)) < 1e-8);
        assert!(error("angular_velocity", -2.5 * size * sin) < 1e-8);
    }
}

#[test]
fn a_bad_field_is_named() {
    let server = Server::start("--deadline 60");
    for (field, value) in [
        ("length", "0"),
        ("length", "\"long\""),
        ("gravity", "-9.81"),
        ("damping", "null"),
        ("angle", "1e999"),
        ("angle", "NaN"),
        ("duration", "1e300"),
        ("samples", "1"),
        ("samples", "2.5"),
        ("samples", "10001"),
        ("colour", "1"),
    ] {
        let (status, refusal) = server.post(&format!(r#"{{"{field}": {value}}}"#));
        assert_eq!(
            (status, &refusal["field"]),
            (422, &json!(field)),
            "{refusal}"
        );
    }
}

#[test]
fn settings_hold_within_the_limits_of_the_service() {
    let server = Server::start("--deadline 60");
    let post = |settings: &str| {
        server.post(&format!(
            r#"{{"duration": 1000, "samples": 2, "settings": {settings}}}"#
        ))
    };
    let (status, motion) = post(r#"{"rtol": 1e-4, "linsolver": "dense"}"#);
    assert_eq!(status, 200, "{motion}");
    assert_ne!(motion, post("{}").1);
    for (settings, word) in [
        (r#"{"rtoll": 1}"#, "`rtoll`"),
        (r#"{"rtol": "tight"}"#, "`rtol`"),
        (r#"{"order": 9}"#, "order is 9"),
        (r#"{"max_steps": 5}"#, "5 steps"),
        (
            r#"{"dense_output": true, "max_output_bytes": 1000000000000}"#,
            "max_output_bytes",
        ),
    ] {
        let (status, refusal) = post(settings);
        assert_eq!(
            (status, &refusal["field"]),
            (422, &json!("settings")),
            "{settings}"
        );
        assert!(
            refusal["error"].as_str().unwrap().contains(word),
            "{refusal}"
        );
    }
}

#[test]
fn idle_connections_are_closed() {
    let server = Server::start("--deadline 3600 --idle 0.5");
    let kept_alive = "GET /status HTTP/1.1\r\nHost: here\r\n\r\n";
    let streams = ["", "GET /sta", kept_alive].map(|sent| {
        let mut stream = TcpStream::connect(server.0).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.write_all(sent.as_bytes()).unwrap();
        stream
    });
    let heard = streams.map(|stream| io::read_to_string(stream).unwrap());
    assert_eq!(
        heard.map(|text| text.contains("200 OK")),
        [false, false, true]
    );
}

#[test]
fn a_bad_body_is_refused() {
    let server = Server::start("--deadline 60");
    for body in ["", "{", "[1, 2]", "{} {}", r#"{"angle": 1, "angle": 2}"#] {
        assert_eq!(server.post(body).0, 400, "{body}");
    }
    assert_eq!(server.post(&format!("{:4096}", "{}")).0, 200);
    assert_eq!(server.post(&format!("{:4097}", "{}")).0, 413);
}

#[test]
fn the_deadline_ends_long_work_and_stalled_uploads() {
    let server = Server::start("--deadline 0.2");
    let stalled = server.open("POST /simulate", 100, "{");
    let (status, refusal) = server.post(ENDLESS);
    assert_eq!(status, 504, "{refusal}");
    assert_eq!(answer(stalled).0, 408);
    server.await_status(0, 0);
}

#[test]
fn the_queue_is_bounded_and_clients_that_leave_free_their_places() {
    let server = Server::start("--threads 1 --queue 1 --deadline 3600");
    let running = server.submit(ENDLESS);
    server.await_status(1, 0);
    let waiting = server.submit(ENDLESS);
    server.await_status(1, 1);
    assert_eq!(server.post("{}").0, 503);

    drop(waiting);
    server.await_status(1, 0);
    let patient = server.submit("{}");
    server.await_status(1, 1);
    drop(running);
    assert_eq!(answer(patient).0, 200);
    server.await_status(0, 0);
}
