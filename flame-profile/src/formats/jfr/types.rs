//! The types that a chunk describes. A value is its type's fields in order, with nothing between.

use foldhash::HashMap;

use super::cursor::{Cursor, Text};

/// Real descriptions and values nest about five deep.
const MAX_NESTING: usize = 16;
/// Real types have up to about forty.
const MAX_FIELDS: usize = 1024;

#[derive(Default)]
pub(super) struct Types(HashMap<u64, Type>);

pub(super) struct Type {
    pub name: String,
    pub fields: Vec<Field>,
    layout: Layout,
}

#[derive(Clone, Copy)]
enum Layout {
    Bytes(usize),
    Number,
    Text,
    Fields,
}

pub(super) struct Field {
    pub name: String,
    pub kind: u64,
    /// Whether the value is a key of its type's pool.
    pub is_pooled: bool,
    pub is_array: bool,
}

impl Types {
    /// Reads the metadata event: a table of strings, and then a tree like that of XML.
    pub fn parse(mut metadata: Cursor) -> Option<Self> {
        let (0, mut event) = metadata.event()? else {
            return None;
        };
        let (_start, _duration, _id) = (event.number()?, event.number()?, event.number()?);
        let strings = (0..event.count()?).map(|_| match event.text()? {
            Text::Inline(text) => Some(text.into_owned()),
            Text::Pooled(_) => None,
        });
        let strings: Vec<String> = strings.collect::<Option<_>>()?;
        let mut types = Self::default();
        types.element(&mut event, &strings, &mut Vec::new(), 0)?;
        Some(types)
    }

    /// Adds a class to the types, or a field to its `siblings`.
    fn element(
        &mut self,
        event: &mut Cursor,
        strings: &[String],
        siblings: &mut Vec<Field>,
        depth: usize,
    ) -> Option<()> {
        let string = |event: &mut Cursor| Some(&**strings.get(event.number()? as usize)?);
        let tag = string(event).filter(|_| depth < MAX_NESTING)?;
        let attributes = (0..event.count()?).map(|_| Some((string(event)?, string(event)?)));
        let attributes: Vec<_> = attributes.collect::<Option<_>>()?;
        let attribute = |key| {
            let (_, value) = attributes.iter().find(|it| it.0 == key)?;
            // A name is copied for each use.
            Some(&value[..value.floor_char_boundary(256)])
        };
        let mut fields = Vec::new();
        for _ in 0..event.count()? {
            self.element(event, strings, &mut fields, depth + 1)?;
        }
        match tag {
            "class" if fields.len() <= MAX_FIELDS => {
                let name = attribute("name")?;
                let layout = match name {
                    "boolean" | "byte" => Layout::Bytes(1),
                    "float" => Layout::Bytes(4),
                    "double" => Layout::Bytes(8),
                    "char" | "short" | "int" | "long" => Layout::Number,
                    "java.lang.String" => Layout::Text,
                    _ => Layout::Fields,
                };
                let (id, name) = (attribute("id")?.parse().ok()?, name.into());
                self.0.insert(
                    id,
                    Type {
                        name,
                        fields,
                        layout,
                    },
                );
            }
            "field" => siblings.push(Field {
                name: attribute("name")?.into(),
                kind: attribute("class")?.parse().ok()?,
                is_pooled: attribute("constantPool") == Some("true"),
                is_array: attribute("dimension") == Some("1"),
            }),
            _ => {}
        }
        Some(())
    }

    pub fn get(&self, kind: u64) -> Option<&Type> {
        self.0.get(&kind)
    }

    pub fn is_text(&self, kind: u64) -> bool {
        self.get(kind)
            .is_some_and(|it| matches!(it.layout, Layout::Text))
    }

    /// Steps over one value of a type.
    pub fn skip(&self, kind: u64, bytes: &mut Cursor, depth: usize) -> Option<()> {
        let Type { fields, layout, .. } = self.get(kind).filter(|_| depth < MAX_NESTING)?;
        match layout {
            Layout::Bytes(count) => bytes.bytes(*count).map(drop),
            Layout::Number => bytes.number().map(drop),
            Layout::Text => bytes.text().map(drop),
            // Arrays of values without bytes could take for ever.
            Layout::Fields if fields.is_empty() => None,
            Layout::Fields => {
                (fields.iter()).try_for_each(|it| self.skip_field(it, bytes, depth + 1))
            }
        }
    }

    pub fn skip_field(&self, field: &Field, bytes: &mut Cursor, depth: usize) -> Option<()> {
        let count = if field.is_array { bytes.count()? } else { 1 };
        (0..count).try_for_each(|_| match field.is_pooled {
            true => bytes.number().map(drop),
            false => self.skip(field.kind, bytes, depth),
        })
    }
}
