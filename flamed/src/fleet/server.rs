//! Statements to one server, over ClickHouse's HTTP interface.

use std::{
    io::{BufRead, BufReader},
    sync::{
        Weak,
        mpsc::{self, RecvTimeoutError},
    },
    thread,
    time::Duration,
};

use anyhow::{Result, anyhow, ensure};
use ureq::{
    Body, RequestBuilder,
    http::{Response, StatusCode},
    typestate::WithBody,
};

use super::binary::FromRowBinary;
use crate::ship::http::{Answer, Client};

/// With each statement. The server holds its answer back until it is whole, so that a failure has a
/// status, and says that rows were inserted only once their shard has them.
const SETTINGS: [(&str, &str); 4] = [
    ("wait_end_of_query", "1"),
    ("insert_distributed_sync", "1"),
    ("skip_unavailable_shards", "0"),
    ("max_query_size", "67108864"),
];

pub const LONGEST_STATEMENT: Duration = Duration::from_mins(2);
/// How soon a statement is stopped that no one waits for.
const LOOK_INTERVAL: Duration = Duration::from_millis(100);
const ABANDONED: &str = "the client has left";

/// Starts each row, which tells it from the text of an exception that follows a status of 200.
const ROW_MARK: u8 = 1;

// These numbers, and those in `refusal`, are from ClickHouse's ErrorCodes.cpp.
pub const UNKNOWN_SETTING: u32 = 115;
const TOO_MANY_ROWS: u32 = 158;
pub const TOO_LARGE_TO_DROP: u32 = 359;

/// Between the parts of a form. No run of hashes spells it.
const BOUNDARY: &str = "the-ids-of-a-flamed-query-end-here";

pub type Settings<'a> = &'a [(&'a str, &'a str)];

/// A sum has more rows than it may.
#[derive(Debug, thiserror::Error)]
#[error("the answer is too large; give a shorter range or a filter, or group by fewer labels")]
pub struct TooLarge;

/// An exception of ClickHouse.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
struct Refusal {
    code: u32,
    message: String,
}

pub fn has_code<T>(result: &Result<T>, code: u32) -> bool {
    let refusal = result.as_ref().err().and_then(|it| it.downcast_ref());
    refusal.is_some_and(|it: &Refusal| it.code == code)
}

#[derive(Clone)]
pub struct Server {
    pub client: Client,
    /// Alive while someone waits for its answers; `None` if someone always does.
    pub reader: Option<Weak<()>>,
}

impl Server {
    pub fn execute(&self, statement: &str, settings: Settings) -> Result<()> {
        self.post(settings, statement.as_bytes()).map(drop)
    }

    pub fn insert(&self, statement: &str, rows: &[u8]) -> Result<()> {
        self.post(&[("query", statement)], rows).map(drop)
    }

    /// Hands over each row of `SELECT query` as it arrives.
    pub fn each<Row: FromRowBinary>(
        &self,
        query: &str,
        settings: Settings,
        visit: impl FnMut(Row) -> Result<()>,
    ) -> Result<()> {
        self.read_rows(self.post(settings, select(query).as_bytes())?, visit)
    }

    /// The same for a short query that reads `hashes` as the table `ids`. To parse as many in its
    /// text would take the servers longer than all else.
    pub fn each_among<Row: FromRowBinary>(
        &self,
        query: &str,
        hashes: impl IntoIterator<Item = u64>,
        visit: impl FnMut(Row) -> Result<()>,
    ) -> Result<()> {
        let part = r#"Content-Disposition: form-data; name="ids"; filename="ids""#;
        let mut form = format!("--{BOUNDARY}\r\n{part}\r\n\r\n").into_bytes();
        form.extend(hashes.into_iter().flat_map(u64::to_le_bytes));
        form.extend(format!("\r\n--{BOUNDARY}--\r\n").bytes());
        let request = self.request(&[
            ("query", &select(query)),
            ("ids_structure", "id UInt64"),
            ("ids_format", "RowBinary"),
        ]);
        let request = request.content_type(format!("multipart/form-data; boundary={BOUNDARY}"));
        self.read_rows(self.send(request, &form)?, visit)
    }

    fn read_rows<Row: FromRowBinary>(
        &self,
        body: Body,
        mut visit: impl FnMut(Row) -> Result<()>,
    ) -> Result<()> {
        let mut rows = BufReader::with_capacity(1 << 16, body.into_reader());
        let broke_off = |cause: &dyn std::fmt::Display| {
            let url = &self.client.url;
            anyhow!("the answer of ClickHouse at {url} broke off: {cause}; see its log")
        };
        loop {
            ensure!(!self.is_abandoned(), ABANDONED);
            match rows.fill_buf().map_err(|error| broke_off(&error))? {
                [] => return Ok(()),
                [ROW_MARK, ..] => rows.consume(1),
                words => return Err(broke_off(&self.client.headers.quote(words))),
            }
            visit(Row::take(&mut rows).map_err(|error| broke_off(&error))?)?;
        }
    }

    /// The rows of `SELECT query`, which are few.
    pub fn all<Row: FromRowBinary>(&self, query: &str, settings: Settings) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        self.each(query, settings, |row| {
            rows.push(row);
            Ok(())
        })?;
        Ok(rows)
    }

    fn post(&self, settings: Settings, body: &[u8]) -> Result<Body> {
        self.send(self.request(settings), body)
    }

    fn request(&self, settings: Settings) -> RequestBuilder<WithBody> {
        let is_kept = |(name, _): &&(&str, &str)| settings.iter().all(|it| it.0 != *name);
        let settings = SETTINGS.iter().filter(is_kept).chain(settings).copied();
        self.client.post("/").query_pairs(settings)
    }

    fn is_abandoned(&self) -> bool {
        (self.reader.as_ref()).is_some_and(|reader| reader.strong_count() == 0)
    }

    /// Stops the statement on the server if its reader leaves, or when we give up on it.
    fn send_watched(
        &self,
        request: RequestBuilder<WithBody>,
        body: &[u8],
    ) -> Result<Response<Body>> {
        ensure!(!self.is_abandoned(), ABANDONED);
        let id = &format!("flamed-{:032x}", fastrand::u128(..));
        let request = (request.query("query_id", id)).query(
            "max_execution_time",
            LONGEST_STATEMENT.as_secs().to_string(),
        );
        let (running, ended) = mpsc::channel::<()>();
        thread::scope(|scope| {
            scope.spawn(move || {
                // More than once, as it may not have started yet.
                while ended.recv_timeout(LOOK_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                    if self.is_abandoned() {
                        // KILL QUERY would take a grant on system.processes.
                        let settings = [("query_id", &**id), ("replace_running_query", "1")];
                        let _ = self.client.send(self.request(&settings), b"SELECT 1");
                    }
                }
            });
            let _running = running;
            self.client.send(request, body)
        })
    }

    fn send(&self, request: RequestBuilder<WithBody>, body: &[u8]) -> Result<Body> {
        let response = match self.reader {
            Some(_) => self.send_watched(request, body)?,
            None => self.client.send(request, body)?,
        };
        if response.status() == StatusCode::OK {
            return Ok(response.into_body());
        }
        Err(self.refusal(&response.into()))
    }

    fn refusal(&self, Answer { status, body, .. }: &Answer) -> anyhow::Error {
        let (url, words) = (&self.client.url, self.client.headers.quote(body));
        let code = words.strip_prefix("Code: ").and_then(|rest| {
            let digits = rest.split(|it: char| !it.is_ascii_digit()).next()?;
            digits.parse().ok()
        });
        let Some(code) = code else {
            let advice = "check that --clickhouse names its HTTP port";
            return anyhow!("ClickHouse at {url} answered {status}: {words}; {advice}");
        };
        let (problem, advice) = match code {
            TOO_MANY_ROWS => return TooLarge.into(),
            32 | 209 | 210 | 279 | 519 => ("cannot reach a shard", "start that shard"),
            60 | 81 => ("lacks a table", "name every server in --clickhouse"),
            192..=195 | 516 => (
                "refused the login",
                "check --clickhouse-user and --clickhouse-password-file",
            ),
            497 => ("denied access", "grant that to the --clickhouse-user"),
            _ => ("failed", "see its log"),
        };
        let message = format!("ClickHouse at {url} {problem}: {words}; {advice}");
        Refusal { code, message }.into()
    }
}

fn select(query: &str) -> String {
    format!("SELECT materialize({ROW_MARK}) AS mark, {query} FORMAT RowBinary")
}
