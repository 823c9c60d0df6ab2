//! Warnings from a loop that tries the same work again and again.

/// Warns of a fault once for as long as it lasts.
pub(super) struct Faults<Warn> {
    warn: Warn,
    last: Vec<String>,
}

impl<Warn: FnMut(&str)> Faults<Warn> {
    pub(super) fn new(warn: Warn) -> Faults<Warn> {
        Faults { warn, last: Vec::new() }
    }

    /// Takes all the faults of one round.
    pub(super) fn note(&mut self, faults: impl IntoIterator<Item = String>) {
        let faults = Vec::from_iter(faults);
        faults.iter().filter(|fault| !self.last.contains(fault)).for_each(|fault| (self.warn)(fault));
        self.last = faults;
    }
}
