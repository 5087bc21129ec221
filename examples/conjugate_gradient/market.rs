//! Reading a matrix from a Matrix Market file, and refusing one that the method cannot solve.

use super::matrix::Sparse;
use anyhow::{Result, bail, ensure};
use nalgebra_sparse::io::load_coo_from_matrix_market_str as parse;
use nalgebra_sparse::{CooMatrix, CsrMatrix};
use std::path::Path;

/// How far two mirrored entries may differ, beside their diagonal ones, from rounding alone.
const ROUNDING: f64 = 1e-12;

pub fn read(path: &Path) -> Result<Sparse> {
    // Only comments can hold anything but ASCII. The parser takes no mark or empty line.
    let text = String::from_utf8_lossy(&std::fs::read(path)?).into_owned();
    let lines = text.trim_start_matches('\u{feff}').lines().filter(|line| !line.trim().is_empty());
    let entries = parse_numbers(&Vec::from_iter(lines).join("\n"))?;

    let (rows, columns, count) = (entries.nrows(), entries.ncols(), entries.nnz());
    ensure!(rows == columns, "the matrix is not square: it has {rows} rows and {columns} columns");
    ensure!(rows > 0, "the matrix has no rows");
    ensure!(
        count >= rows,
        "the matrix is not positive definite: {count} entries cannot fill a diagonal of {rows}"
    );
    ensure!(u32::try_from(count).is_ok(), "the matrix has {count} entries, and the limit is 2^32");
    let compressed = CsrMatrix::from(&entries);
    check(&compressed)?;

    let mut matrix = Sparse::default();
    for row in compressed.row_iter() {
        matrix.push_row(row.col_indices().iter().copied().zip(row.values().iter().copied()));
    }
    Ok(matrix)
}

/// The parser gives a file's numbers only in the type that its header names.
fn parse_numbers(text: &str) -> Result<CooMatrix<f64>> {
    if !text.lines().next().is_some_and(|header| header.to_lowercase().contains("integer")) {
        return Ok(parse(text)?);
    }
    let integers: CooMatrix<i128> = parse(text)?;
    let mut reals = CooMatrix::new(integers.nrows(), integers.ncols());
    integers.triplet_iter().for_each(|(i, j, &value)| reals.push(i, j, value as f64));
    Ok(reals)
}

/// Messages count rows and columns from 1, as the file does.
fn check(matrix: &CsrMatrix<f64>) -> Result<()> {
    let at = |row, column| matrix.index_entry(row, column).into_value();
    if let Some((i, j, value)) = matrix.triplet_iter().find(|(.., value)| !value.is_finite()) {
        bail!("entry ({}, {}) is {value}, and must be finite", i + 1, j + 1);
    }
    if let Some(i) = (0..matrix.nrows()).find(|&i| at(i, i) <= 0.0) {
        bail!("the matrix is not positive definite: entry ({0}, {0}) is {1}", i + 1, at(i, i));
    }
    for (i, j, value) in matrix.triplet_iter() {
        let (mirrored, row, column) = (at(j, i), i + 1, j + 1);
        ensure!(
            (value - mirrored).abs() <= ROUNDING * at(i, i).sqrt() * at(j, j).sqrt(),
            "the matrix is not symmetric: entry ({row}, {column}) is {value}, \
             but entry ({column}, {row}) is {mirrored}"
        );
    }
    Ok(())
}
