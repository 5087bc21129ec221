//! A map from task ids, which mostly come and go in order.

use crate::sched::Id;
use rustc_hash::FxHashMap;

const PAGE: usize = 64;
const MOST_SPARES: usize = 16;

struct Page<T> {
    values: [Option<T>; PAGE],
    count: usize,
}

pub struct IdMap<T> {
    pages: FxHashMap<Id, Box<Page<T>>>,
    spares: Vec<Box<Page<T>>>,
}

fn split(id: Id) -> (Id, usize) {
    (id / PAGE as Id, id as usize % PAGE)
}

impl<T> IdMap<T> {
    pub fn new() -> Self {
        IdMap { pages: FxHashMap::default(), spares: Vec::new() }
    }

    #[inline]
    pub fn get(&self, id: &Id) -> Option<&T> {
        let (page, index) = split(*id);
        self.pages.get(&page)?.values[index].as_ref()
    }

    #[inline]
    pub fn get_mut(&mut self, id: &Id) -> Option<&mut T> {
        let (page, index) = split(*id);
        self.pages.get_mut(&page)?.values[index].as_mut()
    }

    /// Gives the value that it had.
    #[inline(always)]
    pub fn insert(&mut self, id: Id, value: T) -> Option<T> {
        let (page, index) = split(id);
        let empty = || Box::new(Page { values: [const { None }; PAGE], count: 0 });
        let page =
            self.pages.entry(page).or_insert_with(|| self.spares.pop().unwrap_or_else(empty));
        let old = page.values[index].replace(value);
        page.count += usize::from(old.is_none());
        old
    }

    #[inline]
    pub fn remove(&mut self, id: &Id) -> Option<T> {
        let (number, index) = split(*id);
        let page = self.pages.get_mut(&number)?;
        let value = page.values[index].take()?;
        page.count -= 1;
        if page.count == 0 {
            let wanted = self.spares.len() < MOST_SPARES;
            self.spares.extend(self.pages.remove(&number).filter(|_| wanted));
        }
        Some(value)
    }

    /// In no order.
    pub fn iter(&self) -> impl Iterator<Item = (Id, &T)> {
        self.pages.iter().flat_map(|(number, page)| {
            let ids = number * PAGE as Id..;
            ids.zip(&page.values).filter_map(|(id, value)| Some((id, value.as_ref()?)))
        })
    }
}
