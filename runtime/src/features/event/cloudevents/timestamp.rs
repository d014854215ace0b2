//! The timestamps of RFC 3339.

use std::ops::RangeInclusive;

/// Whether `text` is one, such as `2030-04-05T17:31:00.5+02:00`.
pub(super) fn is_valid(text: &str) -> bool {
    Rest(text).timestamp().is_some()
}

struct Rest<'a>(&'a str);

impl Rest<'_> {
    fn timestamp(&mut self) -> Option<()> {
        let year = self.number(4, 0..=9999)?;
        let month = self.after("-")?.number(2, 1..=12)?;
        self.after("-")?.number(2, 1..=days_in(year, month))?;
        self.after("Tt")?.hours_and_minutes()?;
        self.after(":")?.number(2, 0..=60)?;
        if self.after(".").is_some() {
            self.number(1, 0..=9)?;
            self.0 = self.0.trim_start_matches(|c: char| c.is_ascii_digit());
        }
        if self.after("Zz").is_none() {
            self.after("+-")?.hours_and_minutes()?;
        }
        self.0.is_empty().then_some(())
    }

    fn hours_and_minutes(&mut self) -> Option<()> {
        self.number(2, 0..=23)?;
        self.after(":")?.number(2, 0..=59).map(drop)
    }

    /// Takes one of `marks`.
    fn after(&mut self, marks: &str) -> Option<&mut Self> {
        self.0 = self.0.strip_prefix(|c| marks.contains(c))?;
        Some(self)
    }

    fn number(&mut self, length: usize, range: RangeInclusive<u32>) -> Option<u32> {
        let digits;
        (digits, self.0) = self.0.split_at_checked(length)?;
        let number = digits.chars().try_fold(0, |sum, digit| Some(sum * 10 + digit.to_digit(10)?));
        number.filter(|number| range.contains(number))
    }
}

fn days_in(year: u32, month: u32) -> u32 {
    let is_leap = year.is_multiple_of(4) && (!year.is_multiple_of(100) || year.is_multiple_of(400));
    match month {
        2 => 28 + u32::from(is_leap),
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    }
}

#[cfg(test)]
mod tests {
    use super::is_valid;

    #[test]
    fn dates_times_and_offsets_are_all_checked() {
        for good in ["2028-02-29T23:59:60Z", "2030-04-05t17:31:00.123456789012-02:30"] {
            assert!(is_valid(good), "{good}");
        }
        for bad in [
            "",
            "2030-04-05",
            "2100-02-29T00:00:00Z",
            "2030-04-05T24:00:00Z",
            "2030-04-05T17:31:00",
            "2030-04-05T17:31:00.Z",
            "2030-04-05T17:31:00+0200",
            "2030-04-05T17:31:00Z ",
            "203é-04-05T17:31:00Z",
        ] {
            assert!(!is_valid(bad), "{bad}");
        }
    }
}
