//! prost is twice as quick on plain bytes as on tonic's buffers, which check each step.

use std::marker::PhantomData;

use prost::Message;
use prost::bytes::{Buf, BufMut};
use tonic::Status;
use tonic::codec::{self, DecodeBuf, EncodeBuf};

/// Writes `Sent` and reads `Received`.
pub struct Codec<Sent, Received>(PhantomData<fn(Sent) -> Received>);

impl<Sent, Received> Default for Codec<Sent, Received> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<Sent: Message + 'static, Received: Message + Default + 'static> codec::Codec
    for Codec<Sent, Received>
{
    type Encode = Sent;
    type Decode = Received;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self::default()
    }

    fn decoder(&mut self) -> Self {
        Self::default()
    }
}

impl<Sent: Message, Received> codec::Encoder for Codec<Sent, Received> {
    type Item = Sent;
    type Error = Status;

    fn encode(&mut self, message: Sent, buffer: &mut EncodeBuf<'_>) -> Result<(), Status> {
        buffer.put_slice(&message.encode_to_vec());
        Ok(())
    }
}

impl<Sent, Received: Message + Default> codec::Decoder for Codec<Sent, Received> {
    type Item = Received;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf<'_>) -> Result<Option<Received>, Status> {
        let message = Received::decode(&*buffer.copy_to_bytes(buffer.remaining()));
        (message.map(Some)).map_err(|error| Status::internal(error.to_string()))
    }
}
