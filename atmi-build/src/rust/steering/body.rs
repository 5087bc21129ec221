//! A function of LLVM's text, as far as the flow of its values needs it.

use super::super::prune::llvm_callee;
use std::collections::HashMap;

pub struct Instruction<'a> {
    pub result: Option<&'a str>,
    pub operation: &'a str,
    /// The values, globals and labels that it names.
    pub operands: Vec<&'a str>,
    /// A function's name, or a value's if the call is through a pointer.
    pub callee: Option<&'a str>,
}

#[derive(Default)]
pub struct Block<'a> {
    /// The last one ends the block.
    pub instructions: Vec<Instruction<'a>>,
    pub successors: Vec<usize>,
}

pub struct Body<'a> {
    pub parameters: Vec<&'a str>,
    /// The first is the entry.
    pub blocks: Vec<Block<'a>>,
}

impl Block<'_> {
    pub fn ends_with(&self, operation: &str) -> bool {
        self.instructions.last().is_some_and(|last| last.operation == operation)
    }
}

impl<'a> Body<'a> {
    pub fn parse(head: &'a str, text: &'a str) -> Self {
        let (mut blocks, mut labels) = (Vec::<Block<'a>>::new(), HashMap::new());
        for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with(';')) {
            if !line.starts_with(' ') {
                labels.insert(name_at(line), blocks.len());
                blocks.push(Block::default());
                continue;
            }
            // The entry need not have a label.
            blocks.extend(blocks.is_empty().then(Block::default));
            let instructions = &mut blocks.last_mut().expect("as above").instructions;
            match instructions.last_mut().filter(|last| last.operation == "switch") {
                // Each case has a line of its own.
                Some(switch) => switch.operands.extend(names(line)),
                None => instructions.push(Instruction::parse(line.trim_start())),
            }
        }
        for block in &mut blocks {
            let named = block.instructions.last().into_iter().flat_map(|last| &last.operands);
            block.successors.extend(named.filter_map(|name| labels.get(name.strip_prefix('%')?)));
        }
        // A type's name follows a bracket, as in `byval(%T)`.
        let parameters = head.match_indices(" %").filter_map(|(at, _)| names(&head[at..]).next());
        Body { parameters: parameters.collect(), blocks }
    }

    /// The functions that it calls, unless they end the thread as a panic does.
    pub fn callees(&self) -> impl Iterator<Item = &'a str> {
        let blocks = self.blocks.iter().filter(|block| !block.ends_with("unreachable"));
        blocks.flat_map(|block| &block.instructions).filter_map(|it| it.callee)
    }
}

impl<'a> Instruction<'a> {
    fn parse(line: &'a str) -> Self {
        let result = names(line).next().filter(|_| line.starts_with('%'));
        let rest = &line[result.map_or(0, |result| result.len() + " = ".len())..];
        let mut words = rest.split([' ', ',']).filter(|word| !word.ends_with("tail"));
        let operation = words.next().unwrap_or_default();
        let callee = (operation == "call").then(|| llvm_callee(rest)).flatten();
        let callee = callee.map(|name| name.trim_start_matches('@'));
        Instruction { result, operation, operands: names(rest).collect(), callee }
    }
}

/// Each `%name` and `@name`.
fn names(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        text = &text[text.find(['%', '@'])?..];
        let name;
        (name, text) = text.split_at(1 + name_at(&text[1..]).len());
        Some(name)
    })
}

fn name_at(text: &str) -> &str {
    let end = match text.strip_prefix('"') {
        Some(quoted) => quoted.find('"').map(|at| at + 2),
        None => text.find(|it: char| !it.is_ascii_alphanumeric() && !"_.$-".contains(it)),
    };
    &text[..end.unwrap_or(text.len())]
}
