//! A chunk's pools of constants, and reading a value's fields by their names.

use std::borrow::Cow;

use foldhash::HashMap;

use super::chunk::Chunk;
use super::cursor::{Cursor, Text};
use super::types::{Field, Types};

/// The type of the events that hold constants.
const CHECKPOINT: u64 = 1;
/// The JVM's limit for a name.
const MAX_TEXT_BYTES: usize = 1 << 16;

/// A type and a key of its pool.
pub(super) type Key = (u64, u64);

pub(super) struct Constants<'a> {
    pub types: Types,
    values: HashMap<Key, Cursor<'a>>,
}

/// A value of a type, which is decoded only as far as it is asked about.
#[derive(Clone, Copy)]
pub(super) struct Value<'a> {
    constants: &'a Constants<'a>,
    kind: u64,
    bytes: Cursor<'a>,
}

impl<'a> Constants<'a> {
    pub fn of(chunk: &'a Chunk) -> Option<Self> {
        let (types, mut values) = (Types::parse(chunk.metadata())?, HashMap::default());
        let mut events = chunk.events();
        while !events.0.is_empty() {
            let (CHECKPOINT, mut event) = events.event()? else {
                continue;
            };
            let (_start, _duration, _previous) =
                (event.number()?, event.number()?, event.number()?);
            let _purpose = event.byte()?;
            for _ in 0..event.count()? {
                let kind = event.number()?;
                for _ in 0..event.count()? {
                    values.insert((kind, event.number()?), event);
                    types.skip(kind, &mut event, 0)?;
                }
            }
        }
        Some(Self { types, values })
    }

    pub fn value(&'a self, kind: u64, bytes: Cursor<'a>) -> Value<'a> {
        Value {
            constants: self,
            kind,
            bytes,
        }
    }

    /// `None` for a null.
    pub fn get(&'a self, key: Key) -> Option<Value<'a>> {
        Some(self.value(key.0, *self.values.get(&key)?))
    }

    /// The values of the pool of a type.
    pub fn all(&'a self, name: &'a str) -> impl Iterator<Item = Value<'a>> {
        let is_wanted = move |key: &&Key| self.types.get(key.0).is_some_and(|it| it.name == name);
        self.values
            .keys()
            .filter(is_wanted)
            .filter_map(|&key| self.get(key))
    }
}

/// Each gives `None` if the type has no such field, or its value is null.
impl<'a> Value<'a> {
    pub fn number(self, name: &str) -> Option<u64> {
        self.find(name)?.1.number()
    }

    pub fn key(self, name: &str) -> Option<Key> {
        let (field, mut bytes) = self.find(name)?;
        field.is_pooled.then_some((field.kind, bytes.number()?))
    }

    pub fn field(self, name: &str) -> Option<Self> {
        match self.find(name)? {
            (field, mut bytes) if field.is_pooled => {
                self.constants.get((field.kind, bytes.number()?))
            }
            (field, bytes) => Some(self.constants.value(field.kind, bytes)),
        }
    }

    /// The items of an array that are not pooled.
    pub fn items(self, name: &str) -> Option<impl Iterator<Item = Self>> {
        let (field, mut bytes) = self
            .find(name)
            .filter(|it| it.0.is_array && !it.0.is_pooled)?;
        Some((0..bytes.count()?).map_while(move |_| {
            let item = self.constants.value(field.kind, bytes);
            self.constants.types.skip(field.kind, &mut bytes, 0)?;
            Some(item)
        }))
    }

    /// A field that is a string, or that only wraps one, as a symbol or a state does.
    pub fn text(self, name: &str) -> Option<Cow<'a, str>> {
        self.field(name)?.as_text()
    }

    pub fn as_text(mut self) -> Option<Cow<'a, str>> {
        let types = &self.constants.types;
        if !types.is_text(self.kind) {
            self = self.field(&types.get(self.kind)?.fields.first()?.name)?;
        }
        // Any number of frames may share one string.
        let read = |bytes: Cursor<'a>| Cursor(&bytes.0[..bytes.0.len().min(MAX_TEXT_BYTES)]).text();
        let text = match read(self.bytes).filter(|_| types.is_text(self.kind))? {
            Text::Pooled(key) => read(self.constants.get((self.kind, key))?.bytes)?,
            inline => inline,
        };
        match text {
            Text::Inline(text) if !text.is_empty() => Some(text),
            _ => None,
        }
    }

    fn find(self, name: &str) -> Option<(&'a Field, Cursor<'a>)> {
        let (types, mut bytes) = (&self.constants.types, self.bytes);
        for field in &types.get(self.kind)?.fields {
            if field.name == name {
                return Some((field, bytes));
            }
            types.skip_field(field, &mut bytes, 0)?;
        }
        None
    }
}
