//! The wording of "did you mean".

/// The edit distance takes time in proportion to the square of the length.
const LONGEST_NAME: usize = 256;

/// The candidate that `name` is most likely a slip for: first by letter case, then by edit distance.
pub fn nearest<S: AsRef<str>>(name: &str, candidates: impl IntoIterator<Item = S>) -> Option<S> {
    let lower = name.to_lowercase();
    let length = lower.chars().count();
    if length > LONGEST_NAME {
        return None;
    }
    let allowed = (length / 3).max(1);
    candidates
        .into_iter()
        .filter(|candidate| {
            candidate.as_ref() != name && candidate.as_ref().chars().count().abs_diff(length) <= allowed
        })
        .map(|candidate| (strsim::osa_distance(&lower, &candidate.as_ref().to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= allowed && *distance < length.max(1))
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

/// Advice for an unknown name: the nearest one, or else what there is. `plural` is such as "nodes".
pub fn suggest<S: AsRef<str>>(name: &str, plural: &str, candidates: impl IntoIterator<Item = S>) -> String {
    let candidates: Vec<S> = candidates.into_iter().collect();
    match nearest(name, candidates.iter().map(AsRef::as_ref)) {
        Some(near) => format!("did you mean `{near}`?"),
        None if candidates.is_empty() => format!("there are no {plural} here"),
        None if candidates.len() == 1 => format!("there is only {}", listed(&candidates, "and")),
        None => format!("the {plural} are {}", listed(&candidates, "and")),
    }
}

/// Whether one more fault gets a search among so many names. A huge file with many faults would take quadratic time.
pub(crate) fn is_affordable(faults: usize, names: usize) -> bool {
    faults.saturating_mul(names) <= 100_000
}

/// The advice where a search is not affordable.
pub(crate) const CHECK_SPELLING: &str = "check its spelling";

/// "`a`, `b` and `c`", cut short when there are many.
pub fn listed<S: AsRef<str>>(names: impl IntoIterator<Item = S>, conjunction: &str) -> String {
    const SHOWN: usize = 24;
    let mut names = names.into_iter();
    let mut shown: Vec<String> = names.by_ref().take(SHOWN).map(|name| format!("`{}`", name.as_ref())).collect();
    match names.count() {
        0 => {}
        more => shown.push(format!("{more} more")),
    }
    match shown.split_last() {
        None => String::new(),
        Some((only, [])) => only.clone(),
        Some((last, others)) => format!("{} {conjunction} {last}", others.join(", ")),
    }
}

/// "1 error", "2 errors".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
