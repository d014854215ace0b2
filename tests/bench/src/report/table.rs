//! The results of one scenario.

use super::{Unit, bullets, grid, quantile};
use crate::broker::Broker;

/// One round's figures, in the order of the table's columns. The last ones may be missing, and others NaN.
pub type Sample = Vec<f64>;

/// One kind of figure. A table's first is its headline, shown with its spread and ratios.
pub struct Column {
    /// The heading.
    pub title: &'static str,
    /// How its figures are written.
    pub unit: Unit,
}

/// How a broker fared in a scenario.
pub enum Outcome {
    /// Every round passed.
    Measured(Vec<Sample>),
    /// It cannot take part, for this reason.
    NotApplicable(String),
    /// A round failed, for this reason, which voids the others.
    Failed(String),
}

/// A broker's line in a table.
pub struct Row {
    /// The broker's name.
    pub broker: String,
    /// Whether the others are given as ratios to it.
    pub is_peer: bool,
    /// How it fared.
    pub outcome: Outcome,
}

impl Row {
    /// The line of `broker`.
    pub fn new(broker: &Broker, outcome: Outcome) -> Self {
        Self { broker: broker.name.clone(), is_peer: broker.is_peer(), outcome }
    }

    /// The median of its rounds in a column, if it has figures there.
    pub fn median(&self, column: usize) -> Option<f64> {
        quantile(self.figures(column), 0.5)
    }

    /// The median of its figure divided by `other`'s in the same round. Pairing the rounds cancels
    /// the changes in a machine's speed that would sway a ratio of two medians.
    pub fn ratio_to(&self, other: &Self, column: usize) -> Option<f64> {
        let pairs = self.figures(column).zip(other.figures(column));
        quantile(pairs.map(|(own, other)| own / other).filter(|ratio| !ratio.is_nan()), 0.5)
    }

    /// Has two columns change places.
    pub fn swap_columns(&mut self, one: usize, other: usize) {
        if let Outcome::Measured(samples) = &mut self.outcome {
            samples.iter_mut().for_each(|sample| sample.swap(one, other));
        }
    }

    fn figures(&self, column: usize) -> impl Iterator<Item = f64> {
        let samples = match &self.outcome {
            Outcome::Measured(samples) => &samples[..],
            Outcome::NotApplicable(_) | Outcome::Failed(_) => &[],
        };
        samples
            .iter()
            .filter_map(move |sample| sample.get(column).copied().filter(|it| !it.is_nan()))
    }
}

/// What a row is about, in a table whose rows are of different loads.
pub struct Case {
    /// The load's name.
    pub load: &'static str,
    /// Whether the broker met the load's target, if it has one.
    pub is_met: Option<bool>,
    /// What happened, in words.
    pub remark: String,
}

/// The results of one scenario.
pub struct Table {
    /// What was measured.
    pub caption: String,
    /// The kinds of figure.
    pub columns: &'static [Column],
    /// A line for each broker.
    pub rows: Vec<Row>,
    /// One for each row, or none if all are of one load. Rows with cases have no ratios.
    pub cases: Vec<Case>,
    /// Remarks to list below it.
    pub notes: Vec<String>,
}

impl Table {
    /// A table without notes.
    pub fn new(caption: String, columns: &'static [Column], rows: Vec<Row>) -> Self {
        Self { caption, columns, rows, cases: Vec::new(), notes: Vec::new() }
    }

    /// The line of the broker with this name.
    pub fn row(&self, broker: &str) -> Option<&Row> {
        self.rows.iter().find(|row| row.broker == broker)
    }

    /// Whether any broker failed.
    pub fn has_failure(&self) -> bool {
        self.rows.iter().any(|row| matches!(row.outcome, Outcome::Failed(_)))
    }

    /// The caption, the table and its notes.
    pub fn to_markdown(&self) -> String {
        let baselines = self.baselines();
        let titles = self.columns.iter().map(|column| column.title.to_owned());
        let ratio_titles = baselines.iter().map(|row| format!("÷ {}", row.broker));
        let mut lines =
            vec![["Broker".to_owned()].into_iter().chain(titles).chain(ratio_titles).collect()];
        let mut notes = Vec::new();
        for row in &self.rows {
            let mut cells = vec![row.broker.clone()];
            match &row.outcome {
                Outcome::Measured(_) => {
                    cells.extend((0..self.columns.len()).map(|column| self.cell(row, column)));
                    let ratios = baselines.iter().filter_map(|other| row.ratio_to(other, 0));
                    cells.extend(ratios.map(|ratio| Unit::Ratio.show(ratio)));
                }
                Outcome::NotApplicable(reason) => {
                    cells.push("not applicable".into());
                    notes.push(format!("{}: {reason}.", row.broker));
                }
                Outcome::Failed(reason) => {
                    cells.push("**failed**".into());
                    notes.push(format!("{} failed in {reason}.", row.broker));
                }
            }
            lines.push(cells);
        }
        self.add_cases(&mut lines);
        notes.extend_from_slice(&self.notes);
        let gap = if notes.is_empty() { "" } else { "\n" };
        format!("{}\n\n{}{gap}{}", self.caption, grid(&lines), bullets(&notes))
    }

    /// Puts each row's load before its cells, and its verdict and remark behind them.
    fn add_cases(&self, lines: &mut [Vec<String>]) {
        let heading = (!self.cases.is_empty()).then_some(["Load", "Target", "What happened"]);
        let cases = self.cases.iter().map(|case| {
            let verdict =
                case.is_met.map_or("", |is_met| if is_met { "met" } else { "**missed**" });
            [case.load, verdict, &case.remark]
        });
        for (cells, [load, verdict, remark]) in
            lines.iter_mut().zip(heading.into_iter().chain(cases))
        {
            cells.resize(1 + self.columns.len(), String::new());
            cells.insert(0, load.into());
            cells.extend([verdict.into(), remark.into()]);
        }
    }

    /// The rows to divide by: the peers', or without peers the first broker's.
    fn baselines(&self) -> Vec<&Row> {
        if !self.cases.is_empty() {
            return Vec::new();
        }
        let measured = self.rows.iter().filter(|row| row.median(0).is_some());
        let peers: Vec<_> = measured.clone().filter(|row| row.is_peer).collect();
        if peers.is_empty() { measured.take(1).collect() } else { peers }
    }

    fn cell(&self, row: &Row, column: usize) -> String {
        let unit = self.columns[column].unit;
        let show = |fraction| Some(unit.show(quantile(row.figures(column), fraction)?));
        match (show(0.5), show(0.0), show(1.0)) {
            (Some(median), Some(lowest), Some(highest)) if column == 0 && lowest != highest => {
                format!("{median} ({lowest} to {highest})")
            }
            (median, ..) => median.unwrap_or_default(),
        }
    }
}
