//! Follows what a kernel loads from its buffers, through values, memory and choices.

use super::body::{Body, Instruction};
use super::paths::{Choice, Paths};
use std::collections::HashMap;
use std::ops::BitOr;

/// A bit for each buffer. The last stands for all further ones.
type Buffers = u64;
/// The buffers, and then 64 places that all variables and other addresses share.
type Places = u128;

#[derive(Clone, Copy, Default, PartialEq)]
struct Value {
    points_to: Places,
    depends_on: Buffers,
}

impl BitOr for Value {
    type Output = Value;

    fn bitor(self, other: Value) -> Value {
        Value {
            points_to: self.points_to | other.points_to,
            depends_on: self.depends_on | other.depends_on,
        }
    }
}

/// All of this only grows.
#[derive(Clone, PartialEq)]
struct Known<'a> {
    values: HashMap<&'a str, Value>,
    memory: Vec<Value>,
    /// For each block, what decides whether it runs, and from where it is entered.
    runs: Vec<Buffers>,
    entered: Vec<Buffers>,
    steering: Buffers,
}

/// The buffers that steer a kernel. They are its parameters but the first.
pub fn steering(kernel: &Body<'_>, may_loop: &dyn Fn(&str) -> bool) -> Buffers {
    let (paths, none) = (Paths::of(kernel), vec![0; kernel.blocks.len()]);
    let held = |place| Value { points_to: 0, depends_on: 1u64.checked_shl(place).unwrap_or(0) };
    let mut known = Known {
        values: places(kernel),
        memory: (0..Places::BITS).map(held).collect(),
        runs: none.clone(),
        entered: none,
        steering: 0,
    };
    let mut choices = HashMap::new();
    loop {
        let before = known.clone();
        for (index, block) in kernel.blocks.iter().enumerate() {
            let panics = block.ends_with("unreachable");
            let mut last = 0;
            for instruction in block.instructions.iter().filter(|_| !panics) {
                last = known.follow(instruction, index);
                if last != 0 && instruction.callee.is_some_and(may_loop) {
                    known.steering |= last;
                }
            }
            if last != 0 && block.successors.len() > 1 {
                known.choose(choices.entry(index).or_insert_with(|| paths.choice(index)), last);
            }
        }
        if known == before {
            return known.steering;
        }
    }
}

/// The addresses from which all others are derived.
fn places<'a>(kernel: &Body<'a>) -> HashMap<&'a str, Value> {
    let at = |place: usize| Value { points_to: 1 << place, depends_on: 0 };
    let buffers =
        kernel.parameters.iter().skip(1).zip(0..).map(|(&it, index)| (it, at(index.min(63))));
    let mut places = HashMap::from_iter(buffers);
    for it in kernel.blocks.iter().flat_map(|block| &block.instructions) {
        let is_new = matches!(it.operation, "alloca" | "inttoptr")
            || it.callee.is_some_and(|callee| callee.starts_with("atmi_local"));
        let globals = it.operands.iter().filter(|name| name.starts_with('@'));
        let variables = globals.filter(|name| it.callee != Some(&name[1..])).copied();
        for name in variables.chain(it.result.filter(|_| is_new)) {
            let next = at(64 + places.len() % 64);
            places.entry(name).or_insert(next);
        }
    }
    places
}

impl<'a> Known<'a> {
    /// Gives what the instruction's result depends on.
    fn follow(&mut self, instruction: &Instruction<'a>, block: usize) -> Buffers {
        let Instruction { result, operation, ref operands, .. } = *instruction;
        let value = |name: Option<&&str>| name.and_then(|it| self.values.get(it)).copied();
        let mut all =
            operands.iter().filter_map(|it| value(Some(it))).fold(Value::default(), BitOr::bitor);
        let address = match operation {
            "load" | "store" => value(operands.last()),
            "atomicrmw" | "cmpxchg" => value(operands.first()),
            "call" => Some(all),
            _ => None,
        };
        let places = address.unwrap_or_default().points_to;
        if operation != "call" {
            all.points_to &= !places;
        }
        let decided = Value { points_to: 0, depends_on: self.runs[block] };
        if places != 0 {
            let mut cells = Vec::from_iter(
                self.memory.iter_mut().zip(0..).filter(|it| places >> it.1 & 1 == 1),
            );
            if operation != "store" {
                all = cells.iter().fold(all, |all, (held, _)| all | **held);
            }
            if operation != "load" {
                cells.iter_mut().for_each(|(held, _)| **held = **held | all | decided);
            }
        }
        match operation {
            "phi" => all.depends_on |= self.entered[block],
            "icmp" => all.points_to = 0,
            _ => {}
        }
        if let Some(result) = result {
            let known = self.values.entry(result).or_default();
            *known = *known | all;
        }
        all.depends_on
    }

    fn choose(&mut self, choice: &Choice, condition: Buffers) {
        self.steering |= if choice.decides_loop { condition } else { 0 };
        choice.arms.iter().for_each(|&arm| self.runs[arm] |= condition);
        choice.joins.iter().for_each(|&join| self.entered[join] |= condition);
    }
}
