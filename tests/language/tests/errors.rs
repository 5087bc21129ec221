//! Each misuse of the kernel language, with its message and the tokens that it underlines.
//!
//! After changing a message, run this with `TRYBUILD=overwrite` and read the difference.

#[test]
fn misuse_does_not_compile() {
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
}

/// The compiler quotes `std` only where rust-src is installed, so such a message would differ.
#[test]
fn no_expected_message_points_into_std() {
    for file in std::fs::read_dir("tests/ui").unwrap().map(|entry| entry.unwrap().path()) {
        let text = std::fs::read_to_string(&file).unwrap();
        assert!(!text.contains("$RUST/"), "{} does", file.display());
    }
}

// No other thread can be handed an item's token, and so write in its name.
static_assertions::assert_not_impl_any!(atmi::Member: Send, Sync);
static_assertions::assert_not_impl_any!(atmi::Phase: Send, Sync);
