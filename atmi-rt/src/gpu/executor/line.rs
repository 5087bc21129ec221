//! Tasks that wait their turn, by priority and then by age.

use crate::sched::Id;
use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

/// The greatest goes first.
pub type Rank = (i32, Reverse<Id>);

#[derive(Default)]
pub struct Line {
    /// Tasks with no priority that came in order, as most do.
    plain: VecDeque<Id>,
    others: BinaryHeap<Rank>,
}

impl Line {
    #[inline]
    pub fn push(&mut self, rank @ (priority, Reverse(id)): Rank) {
        match priority == 0 && self.plain.back().is_none_or(|&last| last < id) {
            true => self.plain.push_back(id),
            false => self.others.push(rank),
        }
    }

    #[inline]
    pub fn peek(&self) -> Option<Rank> {
        self.plain.front().map(|&id| (0, Reverse(id))).max(self.others.peek().copied())
    }

    #[inline]
    pub fn pop(&mut self) -> Option<Id> {
        match self.others.peek().copied() == self.peek() {
            true => self.others.pop().map(|(_, Reverse(id))| id),
            false => self.plain.pop_front(),
        }
    }

    pub fn len(&self) -> usize {
        self.plain.len() + self.others.len()
    }

    /// How many tasks [`upcoming`](Self::upcoming) is sure of.
    pub fn in_order(&self) -> usize {
        if self.others.is_empty() { self.plain.len() } else { 0 }
    }

    pub fn is_empty(&self) -> bool {
        self.peek().is_none()
    }

    /// A task that is likely to come so many turns from now.
    #[inline]
    pub fn upcoming(&self, turns: usize) -> Option<Id> {
        self.plain.get(turns).copied()
    }
}
