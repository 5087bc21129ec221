//! `#[derive(Args)]`.

use atmi::{Item, Result, Scatter};

use crate::{assert_fails, contents, runtime};

/// Nothing that its fields name is in scope outside.
mod sparse {
    type Index = u32;

    /// A matrix in compressed rows.
    #[derive(atmi::Args)]
    pub struct Rows<'m, T> {
        /// Where each row starts, and where the last one ends.
        pub starts: &'m [Index],
        pub columns: &'m [Index],
        pub values: &'m [T],
        pub name: &'static str,
        #[cfg(any())]
        pub absent: &'m mut [bool],
    }
}

#[derive(atmi::Args)]
struct Product<'a, T: Copy>
where
    T: Default,
{
    x: &'a [T],
    #[each]
    #[out]
    y: &'a mut T,
    scale: T,
}

#[atmi::kernel(cpu, requires = a.starts.len() == rows + 1)]
fn multiply<T: Copy + Default + std::ops::Mul<Output = T> + std::iter::Sum>(
    #[args] a: sparse::Rows<'_, T>,
    item: Item,
    #[args] product: Product<T>,
    #[len(product.y)] rows: usize,
) {
    assert!(a.name == "a" && item.index() < rows);
    let row = a.starts[item.index()] as usize..a.starts[item.index() + 1] as usize;
    let terms = row.map(|at| a.values[at] * product.x[a.columns[at] as usize]);
    *product.y = product.scale * terms.sum::<T>();
}

#[test]
fn structs_may_be_generic_and_come_from_other_modules() -> Result<()> {
    let rt = runtime();
    let (starts, columns) = (rt.buffer(vec![0, 2, 3]), rt.buffer(vec![0, 1, 1]));
    let (values, x, y) = (rt.buffer(vec![1i64, 2, 3]), rt.buffer(vec![10, 100]), rt.zeroed(2)?);
    let a = sparse::RowsBuffers { starts: &starts, columns: &columns, values: &values, name: "a" };
    multiply::launch(&rt, a, ProductBuffers { x: &x, y: &y, scale: 2 })?;
    multiply::launch(&rt, a, ProductBuffers { x: &y, y: &x, scale: 1 })?;
    assert_eq!((contents(&y), contents(&x)), (vec![420, 600], vec![1620, 1800]));

    let aliased = multiply::launch(&rt, a, ProductBuffers { x: &x, y: &x, scale: 1 });
    assert_fails(aliased, &["`product.x` and `product.y` overlap"]);
    let short = multiply::launch(&rt, a, ProductBuffers { x: &x, y: &y.slice(0..1), scale: 1 });
    assert_fails(short, &["a.starts.len() == rows + 1"]);
    Ok(())
}

#[test]
fn a_struct_in_a_function_may_reduce_and_scatter() -> Result<()> {
    #[atmi::kernel(cpu)]
    fn tally(#[args] Tally { x, seen, sum }: Tally, #[args] again: Tally) {
        *sum += x;
        *again.sum += again.x * again.x;
        seen[*x as usize].set(1);
    }

    #[derive(atmi::Args)]
    pub struct Tally<'a> {
        #[each]
        x: &'a u32,
        seen: Scatter<'a, u32>,
        #[reduce(add)]
        sum: &'a mut u32,
    }

    let rt = runtime();
    let (x, seen) = (rt.buffer(vec![1, 3]), rt.zeroed(4)?);
    let (sum, squares) = (rt.zeroed(1)?, rt.zeroed(1)?);
    let again = TallyBuffers { x: &x, seen: &rt.zeroed(1)?, sum: &squares };
    tally::launch(&rt, TallyBuffers { x: &x, seen: &seen, sum: &sum }, again)?;
    assert_eq!([seen, sum, squares].map(|it| contents(&it)).concat(), [0, 1, 0, 1, 4, 10]);
    Ok(())
}
