//! The kernels of the conjugate gradient method, for the CPU and every GPU.
//!
//! A plain `&f64` is a buffer of one element. So the dot products stay where they were computed,
//! and the host need not wait for them.

/// Begins at `x = 0`, where the residual `r` and the direction `p` are both `b`.
#[atmi::kernel(cpu, gpu)]
pub fn start(
    #[each] b: &f64,
    #[each]
    #[out]
    x: &mut f64,
    #[each]
    #[out]
    r: &mut f64,
    #[each]
    #[out]
    p: &mut f64,
    #[reduce(add)]
    #[out]
    r_r: &mut f64,
) {
    (*x, *r, *p, *r_r) = (0.0, *b, *b, b * b);
}

/// `q = A p`, and the dot product of `p` and `q`. `row` is a range of `columns` and `values`.
#[atmi::kernel(cpu, gpu)]
pub fn multiply(
    #[each] row: &[u32; 2],
    columns: &[u32],
    values: &[f64],
    all_p: &[f64],
    #[each] p: &f64,
    #[each]
    #[out]
    q: &mut f64,
    #[reduce(add)]
    #[out]
    p_q: &mut f64,
) {
    let row = row[0] as usize..row[1] as usize;
    let entries = columns[row.clone()].iter().zip(&values[row]);
    *q = entries.map(|(&column, value)| value * all_p[column as usize]).sum();
    *p_q = p * *q;
}

/// Goes along `p` to the least error. Once `r_r` is down to `enough`, nothing changes any more.
#[atmi::kernel(cpu, gpu)]
#[expect(clippy::too_many_arguments, reason = "one pass over the vectors is quicker than three")]
pub fn descend(
    enough: f64,
    r_r: &f64,
    p_q: &f64,
    #[each] p: &f64,
    #[each] q: &f64,
    #[each] x: &mut f64,
    #[each] r: &mut f64,
    #[reduce(add)]
    #[out]
    next_r_r: &mut f64,
) {
    // Only a matrix that is not positive definite has a direction with no least error. The NaN
    // stays in the residual until the host looks.
    let length = if *p_q > 0.0 { r_r / p_q } else { f64::NAN };
    let length = if *r_r <= enough { 0.0 } else { length };
    *x += length * p;
    *r -= length * q;
    *next_r_r = *r * *r;
}

/// Makes the next direction conjugate to those before it.
#[atmi::kernel(cpu, gpu)]
pub fn turn(enough: f64, r_r: &f64, next_r_r: &f64, #[each] r: &f64, #[each] p: &mut f64) {
    let kept = if *r_r <= enough { 0.0 } else { next_r_r / r_r };
    *p = r + kept * *p;
}
