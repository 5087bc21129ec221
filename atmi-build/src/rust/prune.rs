//! Empties the functions that no kernel can call.
//!
//! A panic's message holds the address of each value's formatter, so the optimiser keeps those,
//! although a GPU never runs them. That of `f32` alone would cost a driver many seconds to load,
//! and every kernel with a bounds check most of its registers.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

/// How PTX or LLVM's text spells things. In both, a body ends with a line of just `}`.
pub(super) struct Syntax {
    /// If this line declares or defines a function: its name, and whether it is a kernel.
    function: fn(&str) -> Option<(&str, bool)>,
    /// The names of the functions that a body calls, and perhaps other words. None if it also calls
    /// through a pointer.
    callees: fn(&str) -> Option<Vec<&str>>,
    /// Unlike `unreachable`, it gives each function an address of its own.
    empty_body: &'static str,
}

pub(super) const PTX: Syntax = Syntax {
    function: |line| {
        let is_kernel = line.starts_with(".visible .entry");
        let is_one = is_kernel || line.starts_with('.') && line.contains(".func");
        let code = line.split("//").next()?.trim_end().trim_end_matches(['(', ')']);
        is_one.then_some((code.rsplit([' ', '\t']).next()?, is_kernel))
    },
    callees: |body| {
        let is_call = |word: &str| word == "call" || word.starts_with("call.");
        let direct = body.split(';').filter(|statement| words(statement).any(is_call));
        (!body.contains(".callprototype")).then(|| direct.flat_map(words).collect())
    },
    empty_body: "\ttrap;\n",
};

pub(super) const LLVM: Syntax = Syntax {
    function: |line| {
        let name = line.strip_prefix("define ").and_then(llvm_function)?;
        Some((name, line.contains(" amdgpu_kernel ") || line.contains(" ptx_kernel ")))
    },
    callees: |body| {
        let calls = body.lines().filter(|line| words(line).any(|word| word == "call"));
        calls.map(|line| llvm_callee(line)?.strip_prefix('@')).collect()
    },
    empty_body: "  call void @llvm.trap()\n  unreachable\n",
};

/// The function that a line of LLVM's text declares or defines.
pub(super) fn llvm_function(line: &str) -> Option<&str> {
    Some(line.split_once('@')?.1.split_once('(')?.0)
}

/// What a line of LLVM's text calls: the first name that a bracket follows, with its `@` or `%`.
pub(super) fn llvm_callee(line: &str) -> Option<&str> {
    let mut before = line.split('(').filter_map(|part| part.rsplit(' ').next());
    before.find(|word| word.starts_with(['@', '%']))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|it: char| !it.is_ascii_alphanumeric() && !"_$.".contains(it))
}

pub(super) struct Function<'a> {
    pub name: &'a str,
    pub is_kernel: bool,
    /// The last line before the body.
    pub head: &'a str,
    pub body: Range<usize>,
}

impl Syntax {
    pub fn prune(&self, text: &str) -> String {
        let functions = self.functions(text);
        let Some(called) = self.called(text, &functions) else { return text.into() };
        let mut pruned = text.to_owned();
        for unused in functions.iter().rev().filter(|it| !called.contains(it.name)) {
            pruned.replace_range(unused.body.clone(), self.empty_body);
        }
        pruned
    }

    /// Replaces each kernel's body by what `edit` makes of its name and that body.
    pub fn edit_kernels(
        &self,
        text: &str,
        edit: impl Fn(&str, &str) -> Result<String, String>,
    ) -> Result<String, String> {
        let mut edited = text.to_owned();
        for Function { name, body, .. } in
            self.functions(text).iter().rev().filter(|it| it.is_kernel)
        {
            edited.replace_range(body.clone(), &edit(name, &text[body.clone()])?);
        }
        Ok(edited)
    }

    pub fn functions<'a>(&self, text: &'a str) -> Vec<Function<'a>> {
        let (mut functions, mut head, mut start, mut end) = (Vec::new(), None, None, 0);
        for line in text.split_inclusive('\n') {
            let at = end;
            end += line.len();
            let line = line.trim_end();
            match (start, head) {
                (Some((first, opening)), Some((name, is_kernel))) if line == "}" => {
                    functions.push(Function { name, is_kernel, head: opening, body: first..at });
                    (head, start) = (None, None);
                }
                (Some(_), _) => {}
                (None, _) => {
                    head = (self.function)(line).or(head);
                    start = (head.is_some() && line.ends_with('{')).then_some((end, line));
                }
            }
        }
        functions
    }

    /// None if any function might be called.
    fn called<'a>(&self, text: &'a str, functions: &[Function<'a>]) -> Option<HashSet<&'a str>> {
        let bodies: HashMap<_, _> = functions.iter().map(|it| (it.name, &it.body)).collect();
        // LLVM may yet make a loop into a call of `memcmp`.
        let kernels = functions.iter().filter(|it| it.is_kernel).map(|it| it.name);
        let (mut unvisited, mut called) =
            (Vec::from_iter(kernels.chain(["memcmp"])), HashSet::new());
        while let Some(name) = unvisited.pop() {
            if let Some(&body) = bodies.get(name).filter(|_| called.insert(name)) {
                unvisited.extend((self.callees)(&text[body.clone()])?);
            }
        }
        Some(called)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ptx_keeps_what_is_called_unless_a_pointer_is() {
        let text = ".func  (.param .b32 r) used\n()\n;\n\
            .func  (.param .b32 r) used(\n\t.param .b64 p\n)\n{\n\tmov.u64 %rd1, taken;\n}\n\
            .func taken()\n{\n\tcall.uni used, ();\n}\n\
            .visible .entry k()\n{\n\t{ // callseq\n\tcall.uni (r),\n\tused, (p);\n\t}\n}\n";
        assert_eq!(PTX.prune(text), text.replace("\tcall.uni used, ();\n", "\ttrap;\n"));
        let indirect = text.replace("\tmov.u64", "\tp : .callprototype _ ();\n\tmov.u64");
        assert_eq!(PTX.prune(&indirect), indirect);
    }

    #[test]
    fn llvm_keeps_what_is_called_unless_a_pointer_is() {
        let text = "define internal { i8, i8 } @used(ptr %f) #1 {\n  ret void\n}\n\
            define internal void @taken() {\n  ret i1 0\n}\n\
            define amdgpu_kernel void @k() {\n  %1 = tail call range(i8 0, 2) i8 @used(ptr @taken)\n}\n";
        assert_eq!(LLVM.prune(text), text.replace("  ret i1 0\n", LLVM.empty_body));
        let indirect = text.replace("  ret void", "  call void %f(ptr @used)");
        assert_eq!(LLVM.prune(&indirect), indirect);
    }
}
