//! The SVG document. `flamegraph.js` relies on its ids and `data-` attributes.

use std::io::{self, Write};

use super::Options;
use super::layout::{self, Cell, MARGIN};
use super::palette::Color;
use super::text::{ADVANCE, Escaped, fit, fit_name};
use crate::printable;
use crate::tree::CallTree;

const SCRIPT: &str = include_str!("flamegraph.js");
const STYLE: &str = include_str!("flamegraph.css");

const HEADER_HEIGHT: usize = 80;
const FOOTER_HEIGHT: usize = 32;
const ROW_HEIGHT: usize = 18;
const FONT_SIZE: f64 = 11.0;
const TITLE_SIZE: f64 = 17.0;
const LABEL_INSET: f64 = 4.0;

pub(super) struct Picture<'a> {
    /// Used unless the options give one.
    pub title: &'static str,
    /// Used unless the options give a subtitle.
    pub summary: String,
    pub legend: Vec<Key>,
    pub tree: &'a CallTree,
    pub cells: &'a [Cell],
    pub look: &'a dyn Fn(usize) -> Look,
}

/// How one node is drawn.
pub(super) struct Look {
    pub fill: Color,
    pub outline: Option<Outline>,
    /// Follows the name, in brackets, on hover.
    pub facts: String,
}

/// An entry of the legend.
pub(super) struct Key {
    pub label: &'static str,
    pub fill: Color,
    pub outline: Option<Outline>,
}

#[derive(Clone, Copy)]
pub(super) enum Outline {
    Solid,
    Dashed,
}

pub(super) fn write(
    picture: &Picture<'_>,
    options: &Options,
    mut output: impl Write,
) -> io::Result<()> {
    let width = layout::picture_width(options);
    let rows = picture
        .cells
        .iter()
        .map(|cell| cell.depth + 1)
        .max()
        .unwrap_or(2);
    let footer_top = HEADER_HEIGHT + rows * ROW_HEIGHT;
    let height = footer_top + FOOTER_HEIGHT;
    writeln!(
        output,
        r#"<?xml version="1.0" encoding="UTF-8"?>
<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" font-size="{FONT_SIZE}" data-fluid="{fluid}" data-inverted="{inverted}" data-margin="{MARGIN}" data-inset="{LABEL_INSET}" data-advance="{advance:.3}">
<style>{STYLE}</style>
<rect class="paper" width="100%" height="100%"/>
<g id="frames">"#,
        fluid = options.width.is_none(),
        inverted = options.inverted,
        advance = ADVANCE * FONT_SIZE,
    )?;
    for cell in picture.cells {
        let row = if options.inverted {
            cell.depth
        } else {
            rows - 1 - cell.depth
        };
        write_frame(
            picture,
            cell,
            HEADER_HEIGHT + row * ROW_HEIGHT,
            width,
            &mut output,
        )?;
    }
    writeln!(output, "</g>")?;
    if picture.cells.is_empty() {
        let y = HEADER_HEIGHT + ROW_HEIGHT;
        writeln!(
            output,
            r#"<text x="{MARGIN}" y="{y}">No samples to draw.</text>"#
        )?;
    }
    write_header(picture, options, &mut output)?;
    writeln!(
        output,
        r#"<g id="footer"><rect class="paper" y="{footer_top}" width="100%" height="{FOOTER_HEIGHT}"/><text id="details" x="{MARGIN}" y="{}"/></g>
<script><![CDATA[
{SCRIPT}]]></script>
</svg>"#,
        footer_top + 20,
    )
}

fn write_frame(
    picture: &Picture<'_>,
    cell: &Cell,
    top: usize,
    picture_width: f64,
    output: &mut impl Write,
) -> io::Result<()> {
    let across = picture_width - 2.0 * MARGIN;
    let (x, width) = (MARGIN + cell.start * across, cell.share * across);
    let name = picture.tree.name(cell.node);
    let look = (picture.look)(cell.node);
    write!(
        output,
        r#"<g data-cell="{} {:.9} {:.9}"><title>{} ({})</title><rect x="{x:.2}" y="{top}" width="{:.2}" height="{}" rx="2" fill="{}"{}/>"#,
        cell.depth,
        cell.start,
        cell.share,
        Escaped(name),
        Escaped(&look.facts),
        // A gap sets neighbours apart, but must not swallow a narrow frame.
        width - (width / 4.0).min(1.0),
        ROW_HEIGHT - 1,
        look.fill,
        outline_class(look.outline),
    )?;
    let label = fit_name(name, columns(width - 2.0 * LABEL_INSET, FONT_SIZE));
    if !label.is_empty() {
        let (x, y) = (x + LABEL_INSET, top + 12);
        write!(
            output,
            r#"<text x="{x:.2}" y="{y}">{}</text>"#,
            Escaped(&label)
        )?;
    }
    writeln!(output, "</g>")
}

fn write_header(
    picture: &Picture<'_>,
    options: &Options,
    output: &mut impl Write,
) -> io::Result<()> {
    let across = layout::picture_width(options) - 2.0 * MARGIN;
    let title = printable(options.title.as_deref().unwrap_or(picture.title));
    let subtitle = printable(options.subtitle.as_deref().unwrap_or(&picture.summary));
    writeln!(
        output,
        r#"<g id="header"><rect class="paper" width="100%" height="{}"/>
<text id="title" x="{MARGIN}" y="26" font-size="{TITLE_SIZE}">{}</text>
<text id="subtitle" x="{MARGIN}" y="45">{}</text>
<g id="legend">"#,
        HEADER_HEIGHT - 2,
        Escaped(&fit(&title, columns(across, TITLE_SIZE))),
        Escaped(&fit(&subtitle, columns(across, FONT_SIZE))),
    )?;
    let mut x = MARGIN;
    for Key {
        label,
        fill,
        outline,
    } in &picture.legend
    {
        writeln!(
            output,
            r#"<rect x="{x:.0}" y="56" width="18" height="11" rx="2" fill="{fill}"{}/><text x="{:.0}" y="65">{label}</text>"#,
            outline_class(*outline),
            x + 23.0,
        )?;
        x += 39.0 + label.len() as f64 * ADVANCE * FONT_SIZE;
    }
    writeln!(output, "</g></g>")
}

fn columns(pixels: f64, font_size: f64) -> usize {
    (pixels / (ADVANCE * font_size)) as usize
}

fn outline_class(outline: Option<Outline>) -> &'static str {
    match outline {
        None => "",
        Some(Outline::Solid) => r#" class="solid""#,
        Some(Outline::Dashed) => r#" class="dashed""#,
    }
}
