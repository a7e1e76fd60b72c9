//! An accepted stream, with who is at its other end.

use std::{
    io,
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::{Context, Poll},
    time::Duration,
};

use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    time::{Sleep, sleep},
};
use tokio_stream::{Stream, StreamExt};
use tonic::transport::server::Connected;

use super::PAUSE_AFTER_FAILED_ACCEPT;
use crate::access::{Client, Permit, Quota};

/// Strangers cannot keep the places for connections by staying silent.
const TIME_TO_AUTHENTICATE: Duration = Duration::from_secs(10);

/// What a connection tells each of its calls.
#[derive(Clone)]
pub struct Caller {
    pub client: Client,
    is_authenticated: Arc<AtomicBool>,
}

impl Caller {
    pub fn mark_authenticated(&self) {
        self.is_authenticated.store(true, Relaxed);
    }
}

pub struct Connection<S> {
    stream: S,
    caller: Caller,
    deadline: Pin<Box<Sleep>>,
    _permit: Permit,
}

impl<S> Connection<S> {
    /// The streams of `accepted` that are within the quota. The others are closed.
    pub fn admit_from(
        accepted: impl Stream<Item = io::Result<S>>,
        identify: impl Fn(&S) -> io::Result<Client>,
        quota: Arc<Quota>,
    ) -> impl Stream<Item = io::Result<Self>> {
        let accepted = accepted.then(|stream| async {
            if stream.is_err() {
                sleep(PAUSE_AFTER_FAILED_ACCEPT).await;
            }
            stream.ok()
        });
        accepted.filter_map(move |stream| {
            let stream = stream?;
            let client = identify(&stream).ok()?;
            let is_authenticated = Arc::new(matches!(client, Client::Local { .. }).into());
            Some(Ok(Self {
                _permit: quota.take(client).ok()?,
                stream,
                caller: Caller {
                    client,
                    is_authenticated,
                },
                deadline: Box::pin(sleep(TIME_TO_AUTHENTICATE)),
            }))
        })
    }

    fn check_deadline(&mut self, context: &mut Context<'_>) -> io::Result<()> {
        let is_stranger = !self.caller.is_authenticated.load(Relaxed);
        if is_stranger && self.deadline.as_mut().poll(context).is_ready() {
            return Err(io::ErrorKind::TimedOut.into());
        }
        Ok(())
    }
}

impl<S> Connected for Connection<S> {
    type ConnectInfo = Caller;

    fn connect_info(&self) -> Caller {
        self.caller.clone()
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Connection<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.check_deadline(context)?;
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Connection<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.check_deadline(context)?;
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
