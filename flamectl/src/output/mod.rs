//! Writing a profile where and how the flags say.

mod canvas;
mod destination;
pub mod effects;
pub mod page;
mod picture;
mod style;

use std::borrow::Borrow;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use flame_profile::formats::{folded, pprof, speedscope};
use flame_profile::select::GroupBy;
use flame_profile::{Profile, View};
use flame_render::svg::Picture;
use flame_render::viewer;

use canvas::Canvas;
pub use destination::Destination;
pub use picture::PictureArgs;

use crate::terminal;
use crate::typed::Typed;
use crate::usage::Usage;
use crate::view::{ViewArgs, ViewChoice};

#[derive(clap::Args)]
pub struct OutputArgs {
    /// Write to this file, in the format of its ending: .svg, .html, .folded, .pb.gz (pprof) or
    /// .speedscope.json
    #[arg(short, long, value_name = "FILE", help_heading = None)]
    output: Option<PathBuf>,
    /// The format to write, whatever the file's ending
    #[arg(long, help_heading = None)]
    format: Option<Format>,
    #[command(flatten)]
    shown: ViewArgs,
    #[command(flatten)]
    picture: PictureArgs,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Svg,
    Html,
    Folded,
    Pprof,
    Speedscope,
}

impl Format {
    pub const ALL: &[Self] = &[
        Self::Svg,
        Self::Html,
        Self::Folded,
        Self::Pprof,
        Self::Speedscope,
    ];

    fn ending(self) -> &'static str {
        match self {
            Self::Svg => ".svg",
            Self::Html => ".html",
            Self::Folded => ".folded",
            Self::Pprof => ".pb.gz",
            Self::Speedscope => ".speedscope.json",
        }
    }

    /// The one of `choices` that the destination's name asks for. A stream need not ask.
    pub fn by_ending(destination: &Destination, choices: &[Self]) -> Result<Option<Self>> {
        let name = destination.to_string();
        let lowercase = name.to_ascii_lowercase();
        let found = choices
            .iter()
            .copied()
            .find(|format| lowercase.ends_with(format.ending()));
        if found.is_none() && matches!(destination, Destination::File(_)) {
            let endings: Vec<&str> = choices.iter().map(|format| format.ending()).collect();
            let endings = endings.join(" or ");
            bail!(Usage(format!(
                "cannot write {name} in the format of its ending; end it in {endings}, or pass --format"
            )));
        }
        Ok(found)
    }
}

/// Where and how a profile will be written.
pub struct Output {
    pub shown: ViewChoice,
    destination: Destination,
    format: Format,
    canvas: Canvas,
    typed: Typed,
    needs_order: bool,
}

impl OutputArgs {
    /// Checks that the output can be written, and leaves nothing on disk. Call it before slow work.
    ///
    /// Without `-o`, the output goes to `default_stem` plus the format's ending, or with `None` to
    /// standard output.
    pub fn prepare(
        self,
        default_format: Format,
        default_stem: Option<&str>,
        typed: &Typed,
    ) -> Result<Output> {
        let ending = self.format.unwrap_or(default_format).ending();
        let path = self
            .output
            .or_else(|| Some(format!("{}{ending}", default_stem?).into()));
        let destination = Destination::new(path.as_deref().unwrap_or(Path::new("-")));
        let format = match self.format {
            Some(format) => format,
            None => Format::by_ending(&destination, Format::ALL)?.unwrap_or(default_format),
        };
        destination.check()?;
        effects::check_format(typed, Some(format))?;
        Ok(Output {
            shown: self.shown.into(),
            destination,
            format,
            typed: typed.clone(),
            needs_order: self.picture.needs_order(),
            canvas: self.picture.prepare()?,
        })
    }
}

impl Output {
    /// Whether the output can show when each sample was taken, if the source keeps that.
    pub fn can_show_times(&self) -> bool {
        matches!(self.format, Format::Html | Format::Speedscope)
    }

    /// Whether it is the same for a source that lacks process and thread ids.
    pub fn needs_no_ids(&self) -> bool {
        let selection = &self.shown.selection;
        self.writes_no_labels()
            && !selection.has_label_filters()
            && selection.group_by.iter().all(|it| *it == GroupBy::Comm)
    }

    pub fn canvas(&self) -> &Canvas {
        &self.canvas
    }

    /// Lets a page with source have the files at their recorded paths.
    pub fn mark_as_of_this_host(&mut self) {
        self.canvas.mark_as_of_this_host();
    }

    /// Has a picture say that its callers are estimates.
    pub fn mark_as_thinned(&mut self) {
        let subtitle = &mut self.canvas.options.subtitle;
        subtitle
            .get_or_insert_with(|| "Thinned history: the widths of callers are estimates".into());
    }

    /// Whether only the filters and the roots look at labels.
    pub fn writes_no_labels(&self) -> bool {
        matches!(self.format, Format::Folded | Format::Svg) && !self.needs_order
    }

    /// Whether folded stacks go straight to another program, which may know no comments.
    pub fn takes_only_stacks(&self) -> bool {
        self.format == Format::Folded && !self.destination.is_saved()
    }

    /// Whether the source must keep the order of its samples.
    pub fn needs_order(&self) -> bool {
        self.needs_order
    }

    /// Fails if the flags do not fit the columns of `profile`.
    pub fn check(&self, profile: &Profile) -> Result<View> {
        effects::check_drawing(&self.typed, profile.before_and_after().is_some())?;
        self.shown.view(profile)
    }

    /// Filters, groups and writes `profile`. Where it goes to a file, says so on standard error.
    pub fn write(&self, profile: impl Borrow<Profile>) -> Result<()> {
        let view = self.check(profile.borrow())?;
        if self.shown.selection.changes_nothing(profile.borrow()) {
            return self.write_selected(profile.borrow(), &view);
        }
        let selected = self.shown.select(profile.borrow())?;
        drop(profile);
        self.write_selected(&selected, &view)
    }

    fn write_selected(&self, profile: &Profile, view: &View) -> Result<()> {
        let (destination, options) = (&self.destination, &self.canvas.options);
        match self.format {
            Format::Svg => self.draw(profile, view),
            Format::Html => {
                let data = page::of_profile(profile, view, options, self.canvas.source.as_ref());
                destination.write(|to| viewer::write(&data, to))
            }
            Format::Folded => destination.write(|to| folded::write(profile, view, to)),
            Format::Pprof => destination.write(|to| pprof::write(profile, view, to)),
            Format::Speedscope => destination.write(|to| speedscope::write(profile, view, to)),
        }
    }

    fn draw(&self, profile: &Profile, view: &View) -> Result<()> {
        if self.needs_order && !profile.keeps_order() && !profile.is_empty() {
            terminal::warn(
                "this source does not keep the order of its samples, so left to right is not time",
            );
        }
        let options = &self.canvas.options;
        let picture = Picture::of_columns(profile, view, options)
            .unwrap_or_else(|| Picture::of(profile, view, options));
        self.canvas.write(&picture?, &self.destination)
    }
}
