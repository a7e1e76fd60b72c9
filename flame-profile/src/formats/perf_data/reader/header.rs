//! What a recording says about itself: its events, its machine and the build ids of its files.

use flame_symbols::perf::abi::{
    Endianness, PerfEventAttr, PerfEventType, RawEventRecord, RecordParseInfo, RecordType,
    SamplingPolicy, SoftwareCounterType,
};
use flame_symbols::perf::{self, SampleLayout};
use foldhash::HashMap;

use super::records::{self, Record};
use super::{broken, unsupported};
use crate::formats::ReadError;
use flame_symbols::perf::Fields;

const FEATURE_BUILD_IDS: u64 = 2;
const FEATURE_KERNEL_RELEASE: u64 = 4;
const FEATURE_ARCHITECTURE: u64 = 6;
const FEATURE_EVENT_NAMES: u64 = 12;
const FEATURE_FOLDER: u64 = 24;

const UPDATE_OF_NAME: u64 = 2;
const MISC_HAS_BUILD_ID_SIZE: u16 = 1 << 15;
const READ_FORMAT_OFFSET: usize = 32;
const BRANCH_FORMAT_OFFSET: usize = 72;
/// A recording of every tracepoint has about 3,000.
const MAX_EVENTS: usize = 1 << 16;

/// Padded with zeros, as old versions of perf do not record its size.
pub(super) type BuildId = [u8; 20];

pub(super) fn build_id(bytes: &[u8]) -> Option<BuildId> {
    let id = std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0));
    (id != BuildId::default()).then_some(id)
}

pub(super) struct Event {
    pub name: String,
    pub attributes: PerfEventAttr,
    pub layout: RecordParseInfo,
    pub samples: SampleLayout,
}

impl Event {
    /// What a sample stands for that does not say.
    pub fn usual_period(&self) -> u64 {
        match self.attributes.sampling_policy {
            SamplingPolicy::Period(period) => period.get(),
            SamplingPolicy::Frequency(hz @ 1..) if self.is_clock() => 1_000_000_000 / hz,
            _ => 1,
        }
    }

    /// Whether its period is in nanoseconds.
    fn is_clock(&self) -> bool {
        use SoftwareCounterType::{CpuClock, TaskClock};
        matches!(
            self.attributes.type_,
            PerfEventType::Software(CpuClock | TaskClock)
        )
    }
}

#[derive(Default)]
pub(super) struct Header {
    pub events: Vec<Event>,
    /// By path.
    pub build_ids: HashMap<Vec<u8>, BuildId>,
    pub kernel_release: Option<String>,
    pub architecture: Option<String>,
    events_by_id: HashMap<u64, usize>,
}

impl Header {
    pub fn uses(feature: u64) -> bool {
        matches!(
            feature,
            FEATURE_BUILD_IDS
                | FEATURE_KERNEL_RELEASE
                | FEATURE_ARCHITECTURE
                | FEATURE_EVENT_NAMES
                | FEATURE_FOLDER
        )
    }

    pub fn add_event(&mut self, bytes: &[u8], ids: &[u8]) -> Result<(), ReadError> {
        if self.events.len() == MAX_EVENTS || self.events_by_id.len() > MAX_EVENTS << 8 {
            return Err(broken("it lists too many events"));
        }
        let attributes = perf::attributes(bytes)
            .ok_or_else(|| unsupported("this perf.data has an event of an unknown kind"))?;
        let ids = ids.as_chunks().0.iter().copied().map(u64::from_le_bytes);
        self.events_by_id
            .extend(ids.map(|id| (id, self.events.len())));
        let word_at = |offset| (bytes.get(offset..).and_then(|it| Fields(it).u64())).unwrap_or(0);
        self.events.push(Event {
            name: match attributes.type_ {
                PerfEventType::Software(SoftwareCounterType::CpuClock) => "cpu-clock".into(),
                PerfEventType::Software(SoftwareCounterType::TaskClock) => "task-clock".into(),
                _ => format!("event{}", self.events.len() + 1),
            },
            attributes,
            layout: RecordParseInfo::new(&attributes, Endianness::LittleEndian),
            // The parsed attributes leave out the bits that they do not know.
            samples: SampleLayout {
                fields: attributes.sample_format.bits(),
                read_format: word_at(READ_FORMAT_OFFSET),
                branch_format: word_at(BRANCH_FORMAT_OFFSET),
                register_mask: attributes.sample_regs_user,
            },
        });
        Ok(())
    }

    /// A damaged feature counts as missing from the damage on.
    pub fn add_feature(&mut self, feature: u64, bytes: &[u8]) -> Result<(), ReadError> {
        let mut fields = Fields(bytes);
        match feature {
            FEATURE_BUILD_IDS => {
                while let Some(record) = Record::take(&mut fields) {
                    self.add_build_id(&record);
                }
            }
            FEATURE_KERNEL_RELEASE => self.kernel_release = fields.sized_text(),
            FEATURE_ARCHITECTURE => self.architecture = fields.sized_text(),
            FEATURE_EVENT_NAMES => drop(self.name_events(fields)),
            FEATURE_FOLDER => {
                return Err(unsupported(
                    "`perf record --threads` keeps its samples in other files",
                ));
            }
            _ => {}
        }
        Ok(())
    }

    /// Takes in a record of perf's own, which in a pipe stand for the parts of a file's header.
    pub fn absorb(&mut self, record: &Record) -> Result<(), ReadError> {
        let mut fields = Fields(&record.body);
        match record.kind {
            records::ATTRIBUTES => {
                let size = fields.u32().and(fields.u32());
                let parts = size.and_then(|size| record.body.split_at_checked(size as usize));
                let (attributes, ids) = parts.ok_or_else(|| broken("an event is malformed"))?;
                self.add_event(attributes, ids)?;
            }
            records::FEATURE => self.add_feature(fields.u64().unwrap_or(0), fields.0)?,
            records::BUILD_ID => drop(self.add_build_id(record)),
            records::EVENT_UPDATE if fields.u64() == Some(UPDATE_OF_NAME) => {
                if let Some(&event) = fields.u64().and_then(|id| self.events_by_id.get(&id)) {
                    self.events[event].name = fields.text();
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// The position of the event that wrote `record`, and the record in that event's layout.
    pub fn attribute<'a>(&self, record: &'a Record) -> Option<(usize, RawEventRecord<'a>)> {
        let raw = |event: &Event| {
            let (kind, body) = (RecordType(record.kind), record.body[..].into());
            RawEventRecord::new(kind, record.misc, body, event.layout)
        };
        // perf puts the id in the same place for all events of a recording.
        let first = raw(self.events.first()?);
        if self.events.len() == 1 {
            return Some((0, first));
        }
        let id = first.id();
        let event = id
            .and_then(|id| self.events_by_id.get(&id).copied())
            .unwrap_or(0);
        Some((event, raw(&self.events[event])))
    }

    /// 0 for what was there before the recording began.
    pub fn time_of(&self, record: &Record) -> u64 {
        let time = self.attribute(record).and_then(|(_, raw)| raw.timestamp());
        time.filter(|time| *time != u64::MAX).unwrap_or(0)
    }

    fn add_build_id(&mut self, record: &Record) -> Option<()> {
        let mut fields = Fields(&record.body);
        let (_pid, id) = (fields.u32()?, fields.bytes(24)?);
        let size = if record.misc & MISC_HAS_BUILD_ID_SIZE == 0 {
            20
        } else {
            id[20].min(20)
        };
        self.build_ids
            .insert(fields.c_string().into(), build_id(&id[..size.into()])?);
        Some(())
    }

    fn name_events(&mut self, mut fields: Fields) -> Option<()> {
        let (count, attribute_bytes) = (fields.u32()?, fields.u32()?);
        for event in self.events.iter_mut().take(count as usize) {
            fields.bytes(attribute_bytes.into())?;
            let id_count = fields.u32()?;
            event.name = fields.sized_text()?;
            fields.words(id_count.into())?;
        }
        Some(())
    }
}
