//! Collecting rows into a [`Solution`], within the limits.

use ndarray::{Array2, Array3};

use crate::error::{Error, ErrorKind};
use crate::memory::{self, OutOfMemory};
use crate::names::{Bytes, Names, Number};
use crate::problem::Options;
use crate::results::{Crossing, Flag, RootSensitivity, Row, Solution, Trajectory};

pub(crate) struct Recorder {
    n: usize,
    values: RecordedRows,
    roots: RecordedRows,
    stops: RecordedRows,
    crossings: Vec<Vec<Crossing>>,
    root_sensitivities: Vec<Option<RootSensitivity>>,
    /// Quadratures, sensitivities and initial sensitivities, each with its count.
    extras: [(usize, Vec<f64>); 3],
    /// What is stored, or has room set aside.
    bytes: usize,
    byte_limit: usize,
    event_limit: usize,
}

#[derive(Default)]
struct RecordedRows {
    t: Vec<f64>,
    y: Vec<f64>,
    ydot: Vec<f64>,
}

impl RecordedRows {
    fn reserve(&mut self, rows: usize, n: usize) -> Result<(), OutOfMemory> {
        memory::reserve(&mut self.t, rows)?;
        memory::reserve(&mut self.y, rows * n)?;
        memory::reserve(&mut self.ydot, rows * n)
    }

    fn push(&mut self, row: &Row<'_>) {
        self.t.push(row.t);
        self.y.extend_from_slice(row.y);
        self.ydot.extend_from_slice(row.ydot);
    }

    fn finish(self, n: usize, names: &Names) -> Trajectory {
        let shape = (self.t.len(), n);
        let table = |values| Array2::from_shape_vec(shape, values).expect("rows are whole");
        Trajectory {
            t: self.t.into(),
            y: table(self.y),
            ydot: table(self.ydot),
            names: names.clone(),
        }
    }
}

impl Recorder {
    /// Sets aside room for `rows` output times of `n` variables.
    pub fn new(rows: usize, n: usize, options: &Options) -> Result<Self, Error> {
        let counts = [
            options.quadratures,
            options.param_sensitivities(),
            options.initial_sensitivities.len(),
        ];
        let widths = [
            counts[0],
            counts[1].saturating_mul(n),
            counts[2].saturating_mul(n),
        ];
        let row_len = widths.into_iter().fold(1 + 2 * n, usize::saturating_add);
        let bytes = row_len
            .saturating_mul(rows)
            .saturating_mul(size_of::<f64>());
        let byte_limit = options.limits.output_bytes;
        if bytes > byte_limit {
            let message = format!(
                "storing {rows} output times for {n} unknowns needs {}, above the limit of {}; ask \
                 for fewer times, take the rows as they come with `solve_each`, or raise \
                 `max_output_bytes`",
                Bytes(bytes),
                Bytes(byte_limit)
            );
            return Err(Error::new(ErrorKind::LimitExceeded, message));
        }
        let mut recorder = Self {
            n,
            values: RecordedRows::default(),
            roots: RecordedRows::default(),
            stops: RecordedRows::default(),
            crossings: Vec::new(),
            root_sensitivities: Vec::new(),
            extras: counts.map(|count| (count, Vec::new())),
            bytes,
            byte_limit,
            event_limit: options.limits.events,
        };
        recorder.values.reserve(rows, n)?;
        for ((_, values), width) in recorder.extras.iter_mut().zip(widths) {
            memory::reserve(values, rows * width)?;
        }
        Ok(recorder)
    }

    pub fn is_empty(&self) -> bool {
        self.values.t.is_empty()
    }

    /// How many output times have a row.
    pub fn rows(&self) -> usize {
        self.values.t.len()
    }

    /// Keeps the rows of the first `rows` output times, and all events.
    pub fn truncate(&mut self, rows: usize) {
        let (stored, RecordedRows { t, y, ydot }) = (self.rows(), &mut self.values);
        let extras = self.extras.iter_mut().map(|(_, values)| values);
        for values in [t, y, ydot].into_iter().chain(extras) {
            values.truncate(values.len() / stored.max(1) * rows);
        }
    }

    pub fn push(&mut self, row: &Row<'_>) -> Result<(), Error> {
        if row.flag != Flag::Success {
            return self.push_event(row);
        }
        self.values.push(row);
        let [(_, quadratures), (_, to_params), (_, to_initial)] = &mut self.extras;
        if let Some(integrals) = row.quadratures {
            quadratures.extend_from_slice(integrals);
        }
        for (stored, view) in [
            (to_params, &row.sensitivities),
            (to_initial, &row.initial_sensitivities),
        ] {
            if let Some(view) = view {
                stored.extend(view);
            }
        }
        Ok(())
    }

    fn push_event(&mut self, row: &Row<'_>) -> Result<(), Error> {
        let events = self.roots.t.len() + self.stops.t.len();
        let slopes = (row.root_sensitivity).map_or(0, |slopes| slopes.t.len() + slopes.y.len());
        let size = (1 + 2 * self.n + slopes) * size_of::<f64>() + size_of_val(row.crossings);
        self.bytes = self.bytes.saturating_add(size);
        let exceeded = if events >= self.event_limit {
            Some((format!("{} events", self.event_limit), "max_events"))
        } else {
            (self.bytes > self.byte_limit)
                .then(|| (Bytes(self.byte_limit).to_string(), "max_output_bytes"))
        };
        if let Some((limit, option)) = exceeded {
            let message = format!(
                "the list of events has reached the limit of {limit} at t = {}; take them as they \
                 come with `solve_each`, or raise `{option}`",
                Number(row.t)
            );
            return Err(Error::new(ErrorKind::LimitExceeded, message));
        }
        if row.flag == Flag::RootReturn {
            self.roots.reserve(1, self.n)?;
            memory::push(&mut self.crossings, memory::copied(row.crossings)?)?;
            if row.sensitivities.or(row.initial_sensitivities).is_some() {
                memory::push(&mut self.root_sensitivities, row.root_sensitivity.cloned())?;
            }
            self.roots.push(row);
        } else {
            self.stops.reserve(1, self.n)?;
            self.stops.push(row);
        }
        Ok(())
    }

    pub fn finish(self, names: &Names) -> Solution {
        let (n, rows) = (self.n, self.values.t.len());
        let [values, roots, stops] =
            [self.values, self.roots, self.stops].map(|rows| rows.finish(n, names));
        let [quadratures, to_params, to_initial] = self
            .extras
            .map(|(count, values)| (count > 0).then_some((count, values)));
        let block = |(count, values)| Array3::from_shape_vec((rows, n, count), values).ok();
        Solution {
            crossings: self.crossings,
            root_sensitivities: self.root_sensitivities,
            quadratures: quadratures
                .and_then(|(count, values)| Array2::from_shape_vec((rows, count), values).ok()),
            sensitivities: to_params.and_then(block),
            initial_sensitivities: to_initial.and_then(block),
            ..Solution::new(values, roots, stops)
        }
    }
}
