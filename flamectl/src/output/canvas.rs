//! Writing a picture, with the files that go with it.

use std::fs::File;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result};
use flame_render::svg::{ColorMap, FrameAttributes, Options, Picture};

use super::Destination;
use super::page::WithSource;
use crate::terminal;

/// In the working directory, where flamegraph.pl and inferno keep it too.
const COLOR_MAP: &str = "palette.map";

pub struct Canvas {
    pub options: Options,
    pub source: Option<WithSource>,
    keeps_colors: bool,
}

impl Canvas {
    pub(super) fn new(
        mut options: Options,
        attributes: Option<&Path>,
        keeps_colors: bool,
    ) -> Result<Self> {
        if let Some(path) = attributes {
            let name = path.display();
            options.attributes = (File::open(path).and_then(FrameAttributes::read))
                .with_context(|| format!("cannot read {name} for --nameattr"))?;
            for warning in options.attributes.warnings() {
                terminal::warn(format_args!("{name}: {warning}"));
            }
        }
        if keeps_colors {
            options.style.color_map = match File::open(COLOR_MAP) {
                Err(error) if error.kind() == ErrorKind::NotFound => Ok(ColorMap::default()),
                file => file.and_then(ColorMap::read),
            }
            .with_context(|| format!("cannot read {COLOR_MAP} for --cp"))?;
        }
        Ok(Self {
            options,
            source: None,
            keeps_colors,
        })
    }

    pub fn mark_as_of_this_host(&mut self) {
        self.source
            .iter_mut()
            .for_each(|it| it.is_of_this_host = true);
    }

    /// The functions of `--base` and `--sandwich`.
    pub fn bases(&self) -> Vec<String> {
        let bases = self.options.base.iter().chain(&self.options.sandwich);
        bases.cloned().collect()
    }

    pub fn write(&self, picture: &Picture<'_>, destination: &Destination) -> Result<()> {
        picture.warnings().iter().for_each(terminal::warn);
        destination.write(|output| picture.write(output))?;
        let colors = self.keeps_colors.then(|| picture.color_map());
        if let Some(colors) = colors.filter(|colors| *colors != self.options.style.color_map) {
            Destination::new(Path::new(COLOR_MAP))
                .write(|output| colors.write(output))
                .context("cannot keep the colours for --cp")?;
        }
        Ok(())
    }
}
