//! Summarising and writing numbers.

/// The value that `fraction` of `values` lie below, interpolated; `None` if there are none.
pub fn quantile(values: impl IntoIterator<Item = f64>, fraction: f64) -> Option<f64> {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    let position = fraction * values.len().checked_sub(1)? as f64;
    let (below, above) = (values[position.floor() as usize], values[position.ceil() as usize]);
    Some(below + (above - below) * position.fract())
}

/// How to write a figure. Times are held in seconds and sizes in bytes.
#[derive(Clone, Copy)]
pub enum Unit {
    /// A number, in thousands or millions when it is large.
    Count,
    /// A small number that need not be whole.
    Decimal,
    /// A fraction, as a percentage.
    Share,
    /// One figure divided by another.
    Ratio,
    /// A time.
    Microseconds,
    /// A time between those.
    Milliseconds,
    /// A long time.
    Seconds,
    /// A size in bytes, or in thousands when it is large.
    Bytes,
    /// A size in units of 1000 bytes.
    Kilobytes,
    /// A size in units of 1024 × 1024 bytes.
    Mebibytes,
}

impl Unit {
    /// Writes `value` with about three significant digits.
    pub fn show(self, value: f64) -> String {
        let (scaled, suffix) = match self {
            Self::Count if value >= 1e6 => (value / 1e6, " M"),
            Self::Count if value >= 1e3 => (value / 1e3, " k"),
            Self::Count => return format!("{value:.0}"),
            Self::Decimal => (value, ""),
            Self::Share => return format!("{:.0}%", value * 100.0),
            Self::Ratio => (value, "x"),
            Self::Microseconds => (value * 1e6, " µs"),
            Self::Milliseconds => (value * 1e3, " ms"),
            Self::Seconds => (value, " s"),
            Self::Bytes if value < 1e3 => return format!("{value:.0} B"),
            Self::Bytes | Self::Kilobytes => (value / 1e3, " kB"),
            Self::Mebibytes => (value / f64::from(1 << 20), " MiB"),
        };
        let decimals = [100.0, 10.0].iter().filter(|&&bound| scaled < bound).count();
        format!("{scaled:.decimals$}{suffix}")
    }
}

#[cfg(test)]
mod tests {
    use super::quantile;

    #[test]
    fn quantiles_interpolate() {
        assert_eq!(quantile([9.0, 1.0, 2.0], 0.5), Some(2.0));
        assert_eq!(quantile([9.0, 1.0, 2.0, 4.0], 0.5), Some(3.0));
        assert_eq!(quantile([9.0, 1.0], 1.0), Some(9.0));
    }
}
