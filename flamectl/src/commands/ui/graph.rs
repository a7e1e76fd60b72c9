//! The profile or the comparison that the page has chosen.

use anyhow::{Result, bail};
use flame_analysis::diff::Comparison;
use flame_profile::formats::{folded, pprof, speedscope};
use flame_profile::{Profile, View};
use flame_render::svg;
use flame_render::viewer::{self, Data};
use serde_json::{Value, json};

use super::question::Question;
use super::{Site, flags};
use crate::source::{Content, Coverage, Loader, Unserved};
use crate::time::{Clock, Range};
use crate::verdicts;
use crate::view::ViewChoice;

/// As in `flamectl diff`, so that both find the same changes.
const DIFF_SLICES: u32 = 30;

pub struct Graph {
    subject: Subject,
    options: svg::Options,
    /// One for each range.
    coverages: Vec<Coverage>,
    command: String,
}

enum Subject {
    Profile(Box<Profile>, View),
    Comparison(Box<Comparison>),
}

impl Graph {
    pub fn load(site: &Site, question: &Question) -> Result<Self> {
        let (input, shown, typed) = flags::parse(&question.filters)?;
        let mut loader = input.loader(&site.address, &shown, &typed);
        let clock = Clock::system();
        let mut sources = Vec::from_iter(question.ranges.iter().map(String::as_str));
        let (subject, coverages, title) = match (&site.file, &question.range_specs()?[..]) {
            (Some(profile), _) => {
                // The other flags were checked when the file was read.
                let of_page = typed.only(&["group-by"]);
                let mut unserved = Unserved::new(&of_page);
                unserved.serve(
                    &Content {
                        profile,
                        format: None,
                    },
                    Some(&shown),
                );
                unserved.refuse()?;
                sources = vec![&site.source];
                (one(profile, &shown)?, Vec::new(), Some(site.source.clone()))
            }
            (None, &[range]) => {
                let (profile, coverage) = loader.query(loader.resolve(range)?)?;
                if profile.is_empty() {
                    bail!("no samples: {}", loader.advice_on_no_samples([&coverage]));
                }
                loader.check_contents([Content {
                    profile: &profile,
                    format: None,
                }])?;
                let title = clock.show_range(coverage.resolved);
                (one(&profile, &shown)?, vec![coverage], Some(title))
            }
            (None, &[before, after]) => {
                let ranges = loader.resolve_pair([before, after])?;
                let (subject, coverages) = two(ranges, &mut loader, &shown)?;
                (subject, coverages.into(), None)
            }
            _ => bail!("give one range, or two to compare"),
        };
        let verb = match subject {
            Subject::Profile(..) => "flamegraph",
            Subject::Comparison(_) => "diff",
        };
        let words = [&["flamectl", verb], &sources[..], &["-o", "flame.html"]].concat();
        let flags = question.filters.iter().chain(&site.flags.address);
        let mut options = svg::Options::default();
        options.title = title;
        if let (Subject::Comparison(comparison), [before, after]) = (&subject, &coverages[..]) {
            let ranges = [before, after].map(|it: &Coverage| Some(it.resolved));
            verdicts::head_picture(&mut options, comparison, ranges, &clock);
        }
        Ok(Self {
            subject,
            options,
            coverages,
            command: flags::command_line(&words, flags),
        })
    }

    pub fn for_page(&self) -> Value {
        let data = match &self.subject {
            Subject::Profile(profile, view) => Data::of_profile(profile, view, &self.options),
            Subject::Comparison(comparison) => Data::of_comparison(comparison, &self.options),
        };
        let resolved = self.coverages.iter().map(|it| it.resolved.as_json());
        json!({
            "data": data,
            "command": self.command,
            "resolved": resolved.collect::<Value>(),
            "notes": self.notes(),
        })
    }

    /// In the format that `ending` stands for after `-o`.
    pub fn as_file(&self, ending: &str) -> Result<Vec<u8>> {
        let (mut file, options) = (Vec::new(), &self.options);
        let output = &mut file;
        match &self.subject {
            Subject::Profile(profile, view) => match ending {
                "svg" => svg::flame_graph(profile, view, options, output),
                "html" => viewer::write(profile, view, options, output),
                "folded" => folded::write(profile, view, output),
                "pb.gz" => pprof::write(profile, view, output),
                "speedscope.json" => speedscope::write(profile, view, output),
                _ => bail!("no format ends in .{ending}; choose one of the page's downloads"),
            },
            Subject::Comparison(comparison) => match ending {
                "svg" => svg::differential(comparison, options, output),
                "html" => viewer::write_comparison(comparison, options, output),
                _ => bail!("a comparison has no .{ending}; download it as .svg or .html"),
            },
        }?;
        Ok(file)
    }

    /// What the command would say on standard error.
    fn notes(&self) -> Vec<String> {
        let (mut notes, clock) = (Vec::new(), Clock::system());
        let roles = match self.subject {
            Subject::Profile(..) => [""; 2],
            Subject::Comparison(_) => ["before: ", "after: "],
        };
        for (role, coverage) in roles.into_iter().zip(&self.coverages) {
            let says_more_than_title = !role.is_empty() || coverage.hosts.is_some();
            let headline = says_more_than_title.then(|| coverage.headline(&clock));
            let lines = (headline.into_iter().chain(coverage.caveats(&clock)))
                .chain(coverage.warnings.iter().cloned());
            notes.extend(lines.map(|line| format!("{role}{line}")));
        }
        if let (Subject::Comparison(comparison), [before, after]) =
            (&self.subject, &self.coverages[..])
        {
            let (before, after) = (before.resolved, after.resolved);
            if before.start < after.end && after.start < before.end {
                notes.push("the two ranges overlap, which makes changes look smaller".into());
            }
            if !comparison.knows_variation() {
                notes.push("a side has too few windows to tell a burst from a change".into());
            }
        }
        notes
    }
}

fn one(profile: &Profile, shown: &ViewChoice) -> Result<Subject> {
    let view = shown.view(profile)?;
    Ok(Subject::Profile(shown.select(profile)?.into(), view))
}

fn two(
    ranges: [Range; 2],
    loader: &mut Loader,
    shown: &ViewChoice,
) -> Result<(Subject, [Coverage; 2])> {
    loader.detail.slices = DIFF_SLICES;
    loader.detail.whole_stacks = true;
    loader.detail.overview = true;
    loader.detail.verdicts = true;
    let mut sides = [loader.query(ranges[0])?, loader.query(ranges[1])?];
    if (sides.iter()).any(|(profile, coverage)| profile.is_empty() && coverage.is_incomplete) {
        let advice = loader.advice_on_no_samples(sides.iter().map(|it| &it.1));
        bail!("no samples on one side: {advice}");
    }
    loader.check_contents(sides.iter().map(|(profile, _)| Content {
        profile,
        format: None,
    }))?;
    let [before, after] = sides.each_mut().map(|(profile, coverage)| {
        shown
            .selection
            .apply_with_slices(profile, &mut coverage.slices)
    });
    if before.is_empty() && after.is_empty() {
        let advice = loader.advice_on_no_samples(sides.iter().map(|it| &it.1));
        bail!("no samples on either side: {advice}");
    }
    let slices = sides
        .each_mut()
        .map(|side| std::mem::take(&mut side.1.slices));
    let comparison = Comparison::with_slices(&before, &after, slices, &shown.view(&before)?)?;
    let coverages = sides.map(|(_, coverage)| coverage);
    Ok((Subject::Comparison(comparison.into()), coverages))
}
