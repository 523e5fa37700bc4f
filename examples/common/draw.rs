//! Draws figures with plotters.

use std::fs::File;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Result, ensure};
use plotters::coord::Shift;
use plotters::element::DashedPathElement;
use plotters::prelude::*;
use plotters::style::register_font;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::plot::{Cells, Colour, Figure, Mark, Plot, Series};
use crate::scale::Scale;

type Area<'a> = DrawingArea<BitMapBackend<'a>, Shift>;
type Pixel = (i32, i32);

/// plotters does not smooth wide lines, so figures are drawn this much larger and then shrunk.
const ZOOM: i32 = 2;

pub fn save_png(figure: &Figure, path: &Path) -> Result<()> {
    let (width, height) = figure.size;
    let mut encoder = png::Encoder::new(File::create(path)?, width, height);
    encoder.set_color(png::ColorType::Rgb);
    encoder.set_compression(png::Compression::Default);
    let mut file = encoder.write_header()?;
    file.write_image_data(pixels(figure)?.as_flattened())?;
    Ok(file.finish()?)
}

/// The figure's colours, row by row from the top.
pub fn pixels(figure: &Figure) -> Result<Vec<[u8; 3]>> {
    static FONT_LOADED: LazyLock<bool> =
        LazyLock::new(|| register_font("sans", FontStyle::Normal, dejavu::sans::regular()).is_ok());
    ensure!(*FONT_LOADED, "the built-in font cannot be read");

    let size = (figure.size.0 * ZOOM as u32, figure.size.1 * ZOOM as u32);
    let mut large = vec![Colour::WHITE.0; size.0 as usize * size.1 as usize];
    let canvas = BitMapBackend::with_buffer(large.as_flattened_mut(), size);
    draw_figure(figure, canvas.into_drawing_area())?;
    Ok(halve(&large, size.0 as usize))
}

fn halve(large: &[[u8; 3]], width: usize) -> Vec<[u8; 3]> {
    let mut small = Vec::with_capacity(large.len() / 4);
    for rows in large.chunks_exact(2 * width) {
        let (upper, lower) = rows.split_at(width);
        let blocks = upper.as_chunks().0.iter().zip(lower.as_chunks().0);
        small.extend(blocks.map(|([a, b], [c, d])| {
            let sum = |i: usize| a[i] as u16 + b[i] as u16 + c[i] as u16 + d[i] as u16;
            [(sum(0) / 4) as u8, (sum(1) / 4) as u8, (sum(2) / 4) as u8]
        }));
    }
    small
}

fn ink(Colour([red, green, blue]): Colour) -> RGBColor {
    RGBColor(red, green, blue)
}

fn font(size: i32) -> TextStyle<'static> {
    ("sans", size * ZOOM).into_font().color(&ink(Colour::BLACK))
}

/// Writes `title` at the top, and gives the area below it.
fn below_title<'a>(area: Area<'a>, title: &str, size: i32) -> Result<Area<'a>> {
    if title.is_empty() {
        return Ok(area);
    }
    let centre = area.dim_in_pixel().0 as i32 / 2;
    let style = font(size).pos(Pos::new(HPos::Center, VPos::Top));
    area.draw_text(title, &style, (centre, 12 * ZOOM))?;
    Ok(area.margin((size + 8) * ZOOM, 0, 0, 0))
}

fn draw_figure(figure: &Figure, area: Area) -> Result<()> {
    let mut area = below_title(area, &figure.title, 20)?;
    if let Some(key) = &figure.key {
        let (left, right) = area.split_horizontally(area.dim_in_pixel().0 as i32 - 112 * ZOOM);
        draw_plot(key, right, 16)?;
        area = left;
    }
    let rows = figure.plots.len().div_ceil(figure.columns).max(1);
    let title_size = if figure.title.is_empty() { 19 } else { 16 };
    let panels = area.split_evenly((rows, figure.columns));
    for (plot, panel) in figure.plots.iter().zip(panels) {
        draw_plot(plot, panel, title_size)?;
    }
    Ok(())
}

fn draw_plot(plot: &Plot, area: Area, title_size: i32) -> Result<()> {
    let area = draw_legend(plot, below_title(area, &plot.title, title_size)?)?;
    let area = area.margin(8 * ZOOM, 4 * ZOOM, 4 * ZOOM, 18 * ZOOM);
    let (left, bottom) = (66 * ZOOM, 42 * ZOOM);
    let inside = area.margin(0, bottom, left, 0);
    let (width, height) = inside.dim_in_pixel();

    let points = || plot.series.iter().flat_map(|series| &series.points);
    let mut x = Scale::new(&plot.x, points().map(|point| point.0), width);
    let mut y = Scale::new(&plot.y, points().map(|point| point.1), height);
    if plot.equal_scales {
        let per_pixel = x.per_pixel().max(y.per_pixel());
        x.widen(per_pixel);
        y.widen(per_pixel);
    }

    let mut chart = ChartBuilder::on(&area)
        .x_label_area_size(bottom)
        .y_label_area_size(left)
        .build_cartesian_2d(x.clone(), y.clone())?;
    chart
        .configure_mesh()
        .x_desc(&plot.x.label)
        .y_desc(&plot.y.label)
        .label_style(font(14))
        .axis_desc_style(font(15))
        .set_all_tick_mark_size(4 * ZOOM)
        .axis_style(ink(Colour::BLACK))
        .bold_line_style(RGBColor(215, 215, 215))
        .draw()?;

    if let Some(cells) = &plot.cells {
        draw_cells(cells, &inside)?;
    }
    for series in &plot.series {
        let place = |&(a, b): &(f64, f64)| Some((x.pixel(a)?, height as i32 - 1 - y.pixel(b)?));
        let mut places: Vec<_> = series.points.iter().filter_map(place).collect();
        places.dedup();
        draw_series(series, &places, &inside)?;
    }
    Ok(())
}

/// Lists the labelled series in a row above the axes, where they hide nothing, and gives the area
/// below.
fn draw_legend<'a>(plot: &Plot, area: Area<'a>) -> Result<Area<'a>> {
    let style = font(14).pos(Pos::new(HPos::Left, VPos::Center));
    let mut entries = Vec::new();
    for series in &plot.series {
        if let Some(label) = &series.label {
            let width = area.estimate_text_size(label, &style)?.0 as i32 + 42 * ZOOM;
            entries.push((series, label, width));
        }
    }
    if entries.is_empty() {
        return Ok(area);
    }
    let total: i32 = entries.iter().map(|entry| entry.2).sum();
    let (mut x, y) = (
        (area.dim_in_pixel().0 as i32 - total) / 2 + 12 * ZOOM,
        14 * ZOOM,
    );
    for (series, label, width) in entries {
        let sample = match series.mark {
            Mark::Dots => &[(x + 14 * ZOOM, y)][..],
            Mark::Line | Mark::Dashes => &[(x, y), (x + 20 * ZOOM, y)],
        };
        let pen = Series {
            points: Vec::new(),
            label: None,
            width: series.width.max(1.5),
            ..*series
        };
        draw_series(&pen, sample, &area)?;
        area.draw_text(label, &style, (x + 26 * ZOOM, y))?;
        x += width;
    }
    Ok(area.margin(20 * ZOOM, 0, 0, 0))
}

fn draw_series(series: &Series, places: &[Pixel], area: &Area) -> Result<()> {
    let width = (series.width * f64::from(ZOOM)).round() as u32;
    let colour = ink(series.colour);
    let stroke = colour.stroke_width(width.max(1));
    let (right, bottom) = area.dim_in_pixel();
    let visible =
        |&(x, y): &Pixel| (0..=right as i32).contains(&x) && (0..=bottom as i32).contains(&y);
    match series.mark {
        Mark::Dots => {
            for &place in places.iter().filter(|place| visible(place)) {
                area.draw(&Circle::new(place, width / 2, colour.filled()))?;
            }
        }
        // Piece by piece, as the corners of a wide path grow spikes.
        Mark::Line => {
            for piece in places.windows(2).filter(|piece| piece.iter().any(visible)) {
                area.draw(&PathElement::new(piece, stroke))?;
            }
        }
        Mark::Dashes => {
            let (dash, gap) = (6 * ZOOM, 4 * ZOOM);
            area.draw(&DashedPathElement::new(
                places.iter().copied(),
                dash,
                gap,
                stroke,
            ))?;
        }
    }
    Ok(())
}

fn draw_cells(cells: &Cells, area: &Area) -> Result<()> {
    let (width, height) = area.dim_in_pixel();
    let rows = cells.colours.len() / cells.columns;
    for y in 0..height as usize {
        let row = rows - 1 - y * rows / height as usize;
        for x in 0..width as usize {
            let colour = cells.colours[row * cells.columns + x * cells.columns / width as usize];
            area.draw_pixel((x as i32, y as i32), &ink(colour))?;
        }
    }
    Ok(())
}
