//! The table in `docs/porting.md`.

#[test]
fn each_row_names_a_test_that_exists() {
    let this_program =
        std::process::Command::new(std::env::current_exe().unwrap()).arg("--list").output();
    let tests = String::from_utf8(this_program.unwrap().stdout).unwrap();
    let page = include_str!("../../../../docs/porting.md");
    let (_, with_tests) = page.split_once("each row names its test").unwrap();
    let rows = with_tests.lines().filter(|line| line.starts_with('|'));
    let last_cells = rows.map(|row| row.trim_end().rsplit('|').nth(1).unwrap().trim());
    let named: Vec<_> = last_cells.filter(|cell| !["Test", "---"].contains(cell)).collect();
    assert!(named.len() > 40);
    for name in named {
        let listed = format!("{}: test", name.trim_matches('`'));
        assert!(tests.lines().any(|test| test == listed), "there is no test {name}");
    }
}
