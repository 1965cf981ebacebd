//! Requests to the control API, written by hand so that they can be wrong.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::Value;

use super::{LiveCluster, PATIENCE};

pub struct Http {
    /// `127.0.0.1:PORT`.
    pub address: String,
}

impl Http {
    pub fn to(cluster: &LiveCluster) -> Self {
        Self::of(&cluster.summary)
    }

    /// `summary` is what `up --json` printed.
    pub fn of(summary: &Value) -> Self {
        Self { address: summary["control"].as_str().unwrap().strip_prefix("http://").unwrap().to_owned() }
    }

    /// `request` is a method and a path. Returns the status and the body.
    pub fn send(&self, request: &str, body: &str) -> (u16, Value) {
        self.send_with(&format!("Host: {}", self.address), request, body)
    }

    pub fn send_with(&self, headers: &str, request: &str, body: &str) -> (u16, Value) {
        let (head, body) = self.exchange(headers, request, body);
        (head.split(' ').nth(1).unwrap().parse().unwrap(), serde_json::from_str(&body).unwrap())
    }

    pub fn scrape(&self) -> String {
        self.scrape_with("none")
    }

    pub fn scrape_with(&self, token: &str) -> String {
        let headers = format!("Host: {}\r\nAuthorization: Bearer {token}", self.address);
        let (head, body) = self.exchange(&headers, "GET /metrics", "");
        assert!(head.starts_with("HTTP/1.1 200") && head.contains("text/plain; version=0.0.4"), "{head}");
        body
    }

    fn exchange(&self, headers: &str, request: &str, body: &str) -> (String, String) {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let length = body.len();
        let whole =
            format!("{request} HTTP/1.1\r\n{headers}\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n{body}");
        stream.write_all(whole.as_bytes()).unwrap();
        let mut answer = Vec::new();
        // A server that leaves part of a request unread resets the connection after its answer.
        let _ = stream.read_to_end(&mut answer);
        let answer = String::from_utf8(answer).unwrap();
        let (head, body) = answer.split_once("\r\n\r\n").unwrap();
        (head.to_owned(), body.to_owned())
    }
}

/// The sum of one node's samples of a metric, of which there must be some.
#[track_caller]
pub fn metric(scraped: &str, name: &str, node: &str) -> f64 {
    let start = format!("{name}{{node=\"{node}\"");
    let samples = scraped.lines().filter(|line| line.starts_with(&start));
    let values = samples.map(|line| line.rsplit_once(' ').unwrap().1.parse::<f64>().unwrap());
    values.reduce(|a, b| a + b).unwrap_or_else(|| panic!("{start} is not in:\n{scraped}"))
}
