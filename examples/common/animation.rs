//! Animated GIFs. A fixed palette makes them quick, and storing only what changed keeps them small.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::Result;
use gif::{DisposalMethod, Encoder, Frame, Repeat};
use rayon::prelude::*;

use crate::{Colour, Figure, draw, progress_bar};

const SHADES: u8 = 10;
/// The palette's last entry, after white and the shades, marks a pixel that has not changed.
const UNCHANGED: u8 = 1 + SHADES * Colour::ALL.len() as u8;
/// How many frames are drawn side by side before they are written.
const BATCH: usize = 32;

struct Palette {
    colours: Vec<[u8; 3]>,
    /// The nearest entry to each colour of five bits per channel.
    nearest: Vec<u8>,
}

impl Palette {
    fn new() -> Self {
        let mut colours = vec![Colour::WHITE.0];
        for colour in Colour::ALL {
            let shade = |k| colour.towards(Colour::WHITE, f64::from(k) / f64::from(SHADES));
            colours.extend((0..SHADES).map(|k| shade(k).0));
        }
        let nearest = (0..1 << 15).map(|key: i32| {
            let wanted = [key >> 10, key >> 5 & 31, key & 31].map(|level| level * 255 / 31);
            let distance = |entry: &u8| -> i32 {
                let channels = colours[usize::from(*entry)].into_iter().zip(wanted);
                channels.map(|(a, b)| (i32::from(a) - b).pow(2)).sum()
            };
            (0..UNCHANGED).min_by_key(distance).unwrap_or(0)
        });
        let nearest = nearest.collect();
        colours.push(Colour::WHITE.0);
        Self { colours, nearest }
    }

    fn entries(&self, figure: &Figure) -> Result<Vec<u8>> {
        let level = |channel: u8| usize::from(channel >> 3);
        let entry = |[r, g, b]: [u8; 3]| self.nearest[level(r) << 10 | level(g) << 5 | level(b)];
        Ok(draw::pixels(figure)?.into_iter().map(entry).collect())
    }
}

pub fn save_gif(
    path: &Path,
    count: usize,
    delay: u16,
    figure: &(dyn Fn(usize) -> Figure + Sync),
) -> Result<()> {
    let (width, height) = figure(0).size;
    let (width, height) = (u16::try_from(width)?, u16::try_from(height)?);
    let palette = Palette::new();
    let file = BufWriter::new(File::create(path)?);
    let mut encoder = Encoder::new(file, width, height, palette.colours.as_flattened())?;
    encoder.set_repeat(Repeat::Infinite)?;

    let bar = progress_bar("Animating", count);
    let mut shown = vec![UNCHANGED; usize::from(width) * usize::from(height)];
    for first in (0..count).step_by(BATCH) {
        let batch = (first..count.min(first + BATCH)).into_par_iter();
        let batch: Result<Vec<_>> = batch.map(|k| palette.entries(&figure(k))).collect();
        for entries in batch? {
            let change = |(new, old): (&u8, &u8)| if new == old { UNCHANGED } else { *new };
            let changes: Vec<u8> = entries.iter().zip(&shown).map(change).collect();
            let mut frame = Frame::from_indexed_pixels(width, height, changes, Some(UNCHANGED));
            (frame.delay, frame.dispose) = (delay, DisposalMethod::Keep);
            encoder.write_frame(&frame)?;
            shown = entries;
            bar.inc(1);
        }
    }
    Ok(encoder.into_inner()?.flush()?)
}
