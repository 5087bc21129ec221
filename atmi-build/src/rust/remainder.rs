//! An exact `%` of floats on NVIDIA GPUs.
//!
//! LLVM computes `x - y * trunc(x / y)` there, so `1.0 % 0.1` is negative, and a large `x` gives
//! noise. No flag changes that, so the instruction is replaced in LLVM's text.

/// Subtracts multiples of `y` until less is left. The quotient is rounded towards zero, which makes
/// each `fma` exact, and the divisor is first scaled up so that the quotient cannot overflow.
const PTX: &str = "{ .reg .T rest, size, scaled, next; .reg .pred more;
    abs.T rest, $1; abs.T size, $2;
    mul.rn.T next, rest, 0.0; div.rn.T scaled, next, size; add.rn.T rest, rest, scaled;
SUBTRACT:
    setp.ge.T more, rest, size; @!more bra DONE;
    mov.T scaled, size;
SCALE:
    mul.rn.T next, scaled, 1152921504606846976.0; setp.le.T more, next, rest;
    selp.T scaled, next, scaled, more; @more bra SCALE;
    div.rz.T next, rest, scaled; cvt.rzi.T.T next, next; neg.T next, next;
    fma.rn.T rest, next, scaled, rest; bra SUBTRACT;
DONE:
    copysign.T $0, $1, rest; }";

/// None if the text has no such instruction.
pub(super) fn make_exact(text: &str) -> Result<Option<String>, String> {
    let (mut exact, mut is_changed) = (String::new(), false);
    for line in text.lines() {
        match line.split_once(" = frem ").filter(|_| line.starts_with("  %")) {
            Some((result, operands)) => {
                let call = call(operands).ok_or_else(|| {
                    format!("this `%` would not be exact; use `rem_euclid`:{line}")
                })?;
                exact += &format!("{result} = {call}");
                is_changed = true;
            }
            None => exact += line,
        }
        exact.push('\n');
    }
    Ok(is_changed.then_some(exact))
}

/// For `float %x, %y`, which flags may precede and metadata follow.
fn call(operands: &str) -> Option<String> {
    let (first, rest) = operands.split_once(", ")?;
    let (mut words, y) = (first.rsplit(' '), rest.split(", ").next()?);
    let (x, float) = (words.next()?, words.next()?);
    let (name, registers) = match float {
        "float" => (".f32", "=f,f,f"),
        "double" => (".f64", "=d,d,d"),
        _ => return None,
    };
    let code = PTX.replace(".T", name).replace('\n', "\\0A");
    Some(format!("call {float} asm \"{code}\", \"{registers}\"({float} {x}, {float} {y})"))
}
