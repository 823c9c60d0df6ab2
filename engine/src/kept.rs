//! What the effects of one visit of a node share, such as a container. None of it is journalled.

use std::any::Any;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::event::visit_of;

type Things = Vec<(String, Arc<dyn Any + Send + Sync>)>;

/// Each thing is under the address of its visit.
#[derive(Clone, Default)]
pub(crate) struct Kept(Arc<Mutex<Things>>);

impl Kept {
    fn things(&self) -> MutexGuard<'_, Things> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The `T` of the visit that made the request at this address.
    pub(crate) fn get<T: Default + Send + Sync + 'static>(&self, request: &str) -> Arc<T> {
        let visit = visit_of(request);
        let mut things = self.things();
        let found = things.iter().filter(|(at, _)| at == visit).find_map(|(_, thing)| thing.clone().downcast().ok());
        found.unwrap_or_else(|| {
            let thing = Arc::<T>::default();
            things.push((visit.to_owned(), thing.clone()));
            thing
        })
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.things().is_empty()
    }

    /// Whether the visit that made this request has anything.
    pub(crate) fn has(&self, request: &str) -> bool {
        self.things().iter().any(|(visit, _)| visit == visit_of(request))
    }

    pub(crate) fn release(&self, request: &str) {
        self.things().retain(|(visit, _)| visit != visit_of(request));
    }

    /// Drops the things of each visit that has none of these requests in or below it. While it lasts, it has one.
    pub(crate) fn keep_for<'a, Requests: Iterator<Item = &'a str>>(&self, requests: impl Fn() -> Requests) {
        let is_in =
            |request: &str, visit: &str| request.strip_prefix(visit).is_some_and(|rest| rest.starts_with([':', '(']));
        self.things().retain(|(visit, _)| requests().any(|request| is_in(request, visit)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thing_lasts_as_long_as_its_visit() {
        let kept = Kept::default();
        let first = kept.get::<u8>("a#1:1.0:tool");
        assert!(!Arc::ptr_eq(&first, &kept.get("a#2:1.0:tool")));
        for request in ["a#1:2.0:model", "a#1(2.0)/b#1:0.0:model"] {
            kept.keep_for(|| [request].into_iter());
            assert!(Arc::ptr_eq(&first, &kept.get("a#1:3.1:tool")));
        }
        kept.keep_for(|| ["a#10:1.0:model", "a#1~1:1.0:model"].into_iter());
        assert_eq!(Arc::strong_count(&first), 1);
    }
}
