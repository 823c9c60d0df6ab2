//! Durations as people write them: `300ms`, `1.5s`, `2h 30m`, `3d`, or a number of seconds.

use std::time::Duration;

use jiff::{Span, SpanRelativeTo};

use crate::value::Value;

pub const HELP: &str = "write a number and a unit, such as `300ms`, `30s`, `5m`, `2h` or `3d`";
/// Longer than anyone waits, and short enough to add to any clock.
const LONGEST: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

pub fn parse(value: &Value) -> Option<Duration> {
    let duration = match value.as_f64().or_else(|| value.as_str()?.trim().parse().ok()) {
        Some(seconds) => Duration::try_from_secs_f64(seconds).ok()?,
        None => {
            let span: Span = value.as_str()?.trim().parse().ok()?;
            span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok()?
        }
    };
    Some(duration.min(LONGEST))
}

pub fn millis(duration: Duration) -> u64 {
    u64::try_from(duration.as_millis()).unwrap_or(u64::MAX)
}

/// `340ms`, `1.2s`, `3m 20s`, `2d 4h`: at most two units.
pub fn show(duration: Duration) -> String {
    let two = |large: u64, large_unit: &str, small: u64, small_unit: &str| match small {
        0 => format!("{large}{large_unit}"),
        _ => format!("{large}{large_unit} {small}{small_unit}"),
    };
    match duration.as_secs() {
        0 => format!("{}ms", duration.as_millis()),
        1..60 => format!("{:.1}s", duration.as_secs_f64()).replace(".0s", "s"),
        seconds @ 60..3600 => two(seconds / 60, "m", seconds % 60, "s"),
        seconds @ 3600..86400 => two(seconds / 3600, "h", seconds / 60 % 60, "m"),
        seconds => two(seconds / 86400, "d", seconds / 3600 % 24, "h"),
    }
}
