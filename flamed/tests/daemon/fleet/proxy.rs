//! Stands between a daemon and ClickHouse, notes its statements, and can hold a batch half-way.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::{
        Arc, Mutex, MutexGuard,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    thread,
};

use percent_encoding::percent_decode_str;

use crate::host::wait_until;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Hold {
    /// The server gets only the start of the rows.
    Rows,
    /// The server stores the rows, and the daemon does not hear of it.
    Answer,
}

#[derive(Default)]
pub struct Traffic {
    /// Without their rows.
    pub statements: Vec<String>,
    /// The statement and the rows of the last insert of windows.
    pub last_windows: (String, Vec<u8>),
    /// As for a user who may not add columns.
    pub refuses_alter: bool,
    /// As for one who may not create tables.
    pub refuses_create: bool,
    /// What starts the name of the table of windows that is noted and held; nothing for CPU time.
    pub history: &'static str,
    wanted: Option<Hold>,
    /// Both ends of the connection.
    held: Option<[TcpStream; 2]>,
}

#[derive(Clone, Default)]
pub struct Proxy(Arc<Mutex<Traffic>>);

impl Proxy {
    /// The URL of a new way to the server on `port`.
    pub fn to(&self, port: u16) -> String {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (url, proxy) = (listener.local_addr().unwrap(), self.clone());
        thread::spawn(move || {
            for daemon in listener.incoming().flatten() {
                let proxy = proxy.clone();
                thread::spawn(move || proxy.relay(daemon, port));
            }
        });
        format!("http://{url}")
    }

    pub fn traffic(&self) -> MutexGuard<'_, Traffic> {
        self.0.lock().unwrap()
    }

    /// Does `meanwhile` in the middle of an insert of windows, and then cuts that off.
    pub fn hold(&self, hold: Hold, meanwhile: impl FnOnce()) {
        self.traffic().wanted = Some(hold);
        wait_until("a batch is held", || self.traffic().held.is_some());
        meanwhile();
        for end in self.traffic().held.take().unwrap() {
            let _ = end.shutdown(Shutdown::Both);
        }
    }

    fn relay(&self, daemon: TcpStream, port: u16) -> io::Result<()> {
        let mut server = TcpStream::connect(("127.0.0.1", port))?;
        daemon.set_nodelay(true)?;
        server.set_nodelay(true)?;
        let keeps_answer = Arc::new(AtomicBool::new(false));
        let ends = [daemon.try_clone()?, server.try_clone()?];
        let (proxy, keeps) = (self.clone(), keeps_answer.clone());
        thread::spawn(move || proxy.relay_answers(ends, &keeps));
        let mut requests = BufReader::new(&daemon);
        while let Some((head, body)) = read_request(&mut requests)? {
            let hold = self.note(&head, &body);
            let is_refused = (body.starts_with(b"ALTER") && self.traffic().refuses_alter)
                || (body.starts_with(b"CREATE") && self.traffic().refuses_create);
            if is_refused {
                return daemon.shutdown(Shutdown::Both);
            }
            keeps_answer.store(hold == Some(Hold::Answer), SeqCst);
            server.write_all(head.as_bytes())?;
            if hold == Some(Hold::Rows) {
                server.write_all(&body[..body.len() / 2])?;
                self.traffic().held = Some([daemon, server]);
                return Ok(());
            }
            server.write_all(&body)?;
        }
        server.shutdown(Shutdown::Write)
    }

    fn relay_answers(&self, mut ends: [TcpStream; 2], keeps: &AtomicBool) -> io::Result<()> {
        let ([daemon, server], mut buffer) = (&mut ends, [0; 1 << 14]);
        while let Ok(count @ 1..) = server.read(&mut buffer) {
            if keeps.load(SeqCst) {
                self.traffic().held = Some(ends);
                return Ok(());
            }
            daemon.write_all(&buffer[..count])?;
        }
        daemon.shutdown(Shutdown::Both)
    }

    fn note(&self, head: &str, body: &[u8]) -> Option<Hold> {
        let mut traffic = self.traffic();
        let mut words = head.split([' ', '?', '&']);
        let Some(insert) = words.find_map(|word| word.strip_prefix("query=")) else {
            (traffic.statements).push(String::from_utf8_lossy(body).into());
            return None;
        };
        let insert = percent_decode_str(insert).decode_utf8_lossy().into_owned();
        traffic.statements.push(insert.clone());
        let table = format!(".{}windows (", traffic.history);
        if !insert.replace(".all_", ".").contains(&table) {
            return None;
        }
        traffic.last_windows = (insert, body.into());
        traffic.wanted.take()
    }
}

fn read_request(requests: &mut impl BufRead) -> io::Result<Option<(String, Vec<u8>)>> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if requests.read_line(&mut head)? == 0 {
            return Ok(None);
        }
    }
    let length = (head.lines()).find_map(|line| line.strip_prefix("content-length: "));
    let mut body = vec![0; length.unwrap().parse().unwrap()];
    requests.read_exact(&mut body)?;
    Ok(Some((head, body)))
}
