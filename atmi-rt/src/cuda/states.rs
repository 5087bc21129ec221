//! The values that host functions keep with a queue.

use std::any::Any;
use std::cell::RefCell;
use std::ptr::NonNull;

/// At most one value of each type. None is moved or dropped before all are.
#[derive(Default)]
pub struct States(RefCell<Vec<NonNull<dyn Any + Send>>>);

// SAFETY: it owns the values, which are `Send`.
unsafe impl Send for States {}

impl States {
    /// `make` may ask for other values.
    pub fn get_or_make<S: Send + 'static, E>(
        &self,
        make: impl FnOnce() -> Result<S, E>,
    ) -> Result<&S, E> {
        if let Some(state) = self.get() {
            return Ok(state);
        }
        let state: Box<dyn Any + Send> = Box::new(make()?);
        self.0.borrow_mut().push(Box::leak(state).into());
        Ok(self.get().expect("it has just been added"))
    }

    fn get<S: 'static>(&self) -> Option<&S> {
        // SAFETY: each is a leaked box, which is only shared until `self` is dropped.
        self.0.borrow().iter().find_map(|state| unsafe { state.as_ref() }.downcast_ref())
    }
}

impl Drop for States {
    /// The newest first, since it may have been made from an older one.
    fn drop(&mut self) {
        while let Some(state) = self.0.get_mut().pop() {
            // SAFETY: it is a leaked box, and nothing borrows `self`.
            crate::error::contain(|| drop(unsafe { Box::from_raw(state.as_ptr()) }));
        }
    }
}
