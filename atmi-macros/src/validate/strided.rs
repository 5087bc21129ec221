//! The rules for matrices and volumes.

use syn::{Ident, Result};

use super::fail;
use crate::ast::{Kernel, Measure, Parameter, Part, Role, Strided, label};

pub fn parameter(kernel: &Kernel, parameter: &Parameter) -> Result<()> {
    let ty = &parameter.ty;
    let (buffer, strided) = match (&parameter.role, parameter.strided()) {
        (Role::Measure(view, what), _) => return measure(kernel, view, *what),
        (Role::Buffer(buffer), Some(strided)) => (buffer, strided),
        _ => return Ok(()),
    };
    let is_whole_and_written = buffer.is_written() && !buffer.is_split();
    if kernel.group().is_some() && (is_whole_and_written || matches!(buffer.part, Part::Row)) {
        return fail(
            ty,
            "a body with a `Group` reads a view whole, or gives each item its own element \
             with `#[each] #[matrix] y: Each<&mut T>`",
        );
    }
    if is_whole_and_written && kernel.repeats_body() {
        return fail(
            ty,
            "this body runs for each work-item, and they would race on this view; give each its \
             own part with `#[each] #[matrix] y: &mut T` or `#[each(row)] #[matrix] y: &mut [T]`",
        );
    }
    if kernel.has_foreign_code() && strided.order.is_none() && !kernel.tells_strides(parameter) {
        let name = parameter.label();
        return fail(
            ty,
            &format!(
                "GPU code must know how `{name}` lies in memory; mark it `#[row_major]` or \
                 `#[column_major]`, or pass `#[stride({name}, axis)]` for each axis"
            ),
        );
    }
    Ok(())
}

fn measure(kernel: &Kernel, view: &Ident, measure: Measure) -> Result<()> {
    let name = label(view);
    let Some(Strided { axes, order }) = kernel.buffer_named(view).and_then(Parameter::strided)
    else {
        return fail(view, &format!("`{name}` is not a matrix or a volume of this kernel"));
    };
    let problem = match measure {
        Measure::Extent(axis) | Measure::Stride(axis) if axis >= axes => {
            format!("the axes of `{name}` are 0 to {}", axes - 1)
        }
        Measure::Rows | Measure::Columns | Measure::Leading if axes != 2 => {
            format!("for a volume, write `#[extent({name}, axis)]` or `#[stride({name}, axis)]`")
        }
        Measure::Leading if order.is_none() => format!(
            "the stride from line to line needs an order; \
             mark `{name}` `#[row_major]` or `#[column_major]`"
        ),
        _ => return Ok(()),
    };
    fail(view, &problem)
}
