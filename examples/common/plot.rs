//! What a picture shows, as plain data. `draw` turns it into pixels.

use std::ops::Range;

/// Red, green and blue.
#[derive(Clone, Copy, PartialEq)]
pub struct Colour(pub [u8; 3]);

impl Colour {
    pub const BLUE: Self = Self([0, 114, 178]);
    pub const ORANGE: Self = Self([222, 104, 10]);
    pub const GREEN: Self = Self([0, 150, 110]);
    pub const PURPLE: Self = Self([160, 80, 170]);
    pub const GREY: Self = Self([140, 140, 140]);
    pub const BLACK: Self = Self([25, 25, 25]);
    pub const WHITE: Self = Self([255, 255, 255]);
    /// Animations can show these and their paler shades.
    pub const ALL: [Self; 6] = [
        Self::BLUE,
        Self::ORANGE,
        Self::GREEN,
        Self::PURPLE,
        Self::GREY,
        Self::BLACK,
    ];

    /// The colour that lies `share` of the way to `other`.
    pub fn towards(self, other: Self, share: f64) -> Self {
        let mix = |a: u8, b: u8| f64::from(a) * (1.0 - share) + f64::from(b) * share;
        Self([0, 1, 2].map(|i| mix(self.0[i], other.0[i]).round() as u8))
    }

    pub fn pale(self) -> Self {
        self.towards(Self::WHITE, 0.55)
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Mark {
    Line,
    Dashes,
    Dots,
}

/// Points that are drawn alike. Those that are not finite are left out.
#[derive(Clone)]
pub struct Series {
    pub(crate) mark: Mark,
    pub(crate) points: Vec<(f64, f64)>,
    pub(crate) colour: Colour,
    pub(crate) width: f64,
    pub(crate) label: Option<String>,
}

impl Series {
    pub fn line(colour: Colour, points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        Self {
            mark: Mark::Line,
            points: points.into_iter().collect(),
            colour,
            width: 1.5,
            label: None,
        }
    }

    pub fn dashes(colour: Colour, points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        let mark = Mark::Dashes;
        Self {
            mark,
            ..Self::line(colour, points)
        }
    }

    pub fn dots(colour: Colour, points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        Self {
            mark: Mark::Dots,
            width: 7.0,
            ..Self::line(colour, points)
        }
    }

    /// The width of the line or of each dot, in pixels.
    pub fn width(mut self, pixels: f64) -> Self {
        self.width = pixels;
        self
    }

    /// Lists the series in the legend.
    pub fn label(mut self, label: impl Into<String>) -> Self {
        self.label = Some(label.into());
        self
    }
}

#[derive(Clone, Default)]
pub(crate) struct Axis {
    pub label: String,
    pub range: Option<Range<f64>>,
    pub log: bool,
}

/// Rows of equal cells that fill a plot's ranges, the bottom row first.
#[derive(Clone)]
pub(crate) struct Cells {
    pub columns: usize,
    pub colours: Vec<Colour>,
}

/// One pair of axes. By default they fit the series.
#[derive(Clone, Default)]
pub struct Plot {
    pub(crate) title: String,
    pub(crate) x: Axis,
    pub(crate) y: Axis,
    pub(crate) equal_scales: bool,
    pub(crate) series: Vec<Series>,
    pub(crate) cells: Option<Cells>,
}

impl Plot {
    /// Labels name their unit, as in `"time (s)"`. An axis without a label has no numbers either.
    pub fn new(title: impl Into<String>, x_label: &str, y_label: &str) -> Self {
        let mut plot = Self::default();
        (plot.title, plot.x.label, plot.y.label) = (title.into(), x_label.into(), y_label.into());
        plot
    }

    /// A plot of the x-y plane in metres, with equal scales.
    pub fn space(title: impl Into<String>) -> Self {
        Self::new(title, "x (m)", "y (m)").equal_scales()
    }

    /// Makes a unit equally long on both axes, by widening one of the ranges.
    pub fn equal_scales(mut self) -> Self {
        self.equal_scales = true;
        self
    }

    pub fn x_range(mut self, range: Range<f64>) -> Self {
        self.x.range = Some(range);
        self
    }

    pub fn y_range(mut self, range: Range<f64>) -> Self {
        self.y.range = Some(range);
        self
    }

    /// Values that are not positive are left out.
    pub fn log_y(mut self) -> Self {
        self.y.log = true;
        self
    }

    /// Draws `series` over the earlier ones.
    pub fn with(mut self, series: Series) -> Self {
        self.series.push(series);
        self
    }

    /// Fills the ranges with rows of `columns` coloured cells, the bottom row first.
    pub fn cells(mut self, columns: usize, colours: Vec<Colour>) -> Self {
        self.cells = Some(Cells { columns, colours });
        self
    }

    /// A picture of this plot alone, with its size in pixels.
    pub fn figure(self, width: u32, height: u32) -> Figure {
        Figure::grid("", 1, vec![self], width, height)
    }
}

/// A whole picture.
pub struct Figure {
    pub(crate) title: String,
    pub(crate) columns: usize,
    pub(crate) plots: Vec<Plot>,
    pub(crate) key: Option<Plot>,
    pub(crate) size: (u32, u32),
}

impl Figure {
    /// Plots in rows of `columns` under a common title, with the whole size in pixels.
    pub fn grid(title: &str, columns: usize, plots: Vec<Plot>, width: u32, height: u32) -> Self {
        Self {
            title: title.into(),
            columns,
            plots,
            key: None,
            size: (width, height),
        }
    }

    /// Adds a narrow plot at the right edge.
    pub fn colour_bar(mut self, bar: Plot) -> Self {
        self.key = Some(bar);
        self
    }
}
