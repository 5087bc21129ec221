/// The note's bits for a kernel with the buffers `%a` and `%b`, whose block of values is `%v`.
fn steering(body: &str, others: &str) -> u64 {
    let indent = |line: &str| format!("{}{line}\n", if line.ends_with(':') { "" } else { "  " });
    let body: String = body.split(['|', '\n']).map(str::trim).map(indent).collect();
    let text =
        format!("define amdgpu_kernel void @k(ptr %v, ptr %a, ptr %b) {{\n{body}}}\n{others}");
    let [note] = &super::notes(&text)[..] else { panic!("there is one kernel") };
    note.strip_prefix("ATMI_STEERED k ").unwrap().trim_end_matches(';').parse().unwrap()
}

/// A loop whose `inside` sets `%next` and ends in the block `latch`. `%x` is from `%a`.
fn counting_to(end: &str, inside: &str) -> u64 {
    let text = format!(
        "start: | %n = load i64, ptr %v | %x = load i64, ptr %a | %y = load i64, ptr %b
         %odd = trunc i64 %x to i1 | br label %head
         head: | %i = phi i64 [ 0, %start ], [ %next, %latch ] | {inside}
         %done = icmp eq i64 %next, {end} | br i1 %done, label %\"the end\", label %head
         \"the end\": | ret void"
    );
    steering(&text, "")
}

#[test]
fn only_the_buffer_that_a_loops_end_comes_from_steers() {
    let inside = "br label %latch | latch: | store i64 %x, ptr %v | %next = add i64 %i, 1";
    assert_eq!(["%n", "%x", "%y"].map(|end| counting_to(end, inside)), [0, 0b01, 0b10]);
}

#[test]
fn a_choice_inside_a_loop_steers_only_if_it_reaches_the_counter() {
    let choice = "br i1 %odd, label %arm, label %latch | arm: | %more = add i64 %i, 1";
    let with = |next| counting_to("%n", &format!("{choice} | br label %latch | latch: | {next}"));
    assert_eq!(with("%next = add i64 %i, 1"), 0);
    assert_eq!(with("%next = phi i64 [ %i, %head ], [ %more, %arm ]"), 0b01);
}

#[test]
fn a_way_out_steers_unless_it_is_a_panic() {
    let leaving = |how| {
        let cases = "switch i64 %y, label %latch [ | i64 3, label %out | ]";
        counting_to("%n", &format!("{cases} | out: | {how} | latch: | %next = add i64 %i, 1"))
    };
    assert_eq!(leaving("call void @panic(i64 %y) | unreachable"), 0);
    assert_eq!(leaving("ret void"), 0b10);
}

#[test]
fn values_and_choices_are_followed_through_memory() {
    let through = |store| {
        let load = "latch: | %next = add i64 %i, 1 | %end = load i64, ptr @shared";
        counting_to("%end", &format!("{store} | br label %latch | {load}"))
    };
    assert_eq!(through("store i64 %y, ptr @other"), 0);
    assert_eq!(through("store i64 %y, ptr @shared"), 0b10);
    assert_eq!(through("call void @llvm.memcpy(ptr @shared, ptr %b, i64 8)"), 0b10);
    assert_eq!(
        through("br i1 %odd, label %arm, label %latch | arm: | store i64 1, ptr @shared"),
        0b01
    );
}

#[test]
fn a_choice_of_a_loop_steers_only_if_that_has_no_end() {
    let entering = |jump| {
        let start =
            "%x = load i1, ptr %a | %stop = load i1, ptr %v | br i1 %x, label %spin, label %end";
        steering(&format!("{start} | spin: | {jump} | end: | ret void"), "")
    };
    assert_eq!(entering("br i1 %stop, label %end, label %spin"), 0);
    assert_eq!(entering("br label %spin"), 0b01);
}

#[test]
fn what_is_given_to_a_function_steers_if_that_loops_or_recurs() {
    let others = "define void @plain(ptr %p) {\n  ret void\n}\n\
        define void @spins(ptr %p) {\nstart:\n  br label %start\n}\n\
        define void @passes(ptr %p) {\n  call void @spins(ptr %p)\n  ret void\n}\n\
        define void @recurs(ptr %p) {\n  tail call void @recurs(ptr %p)\n  ret void\n}\n";
    let calling = |name| steering(&format!("call void {name}(ptr %b) | ret void"), others);
    assert_eq!(["@plain", "@spins", "@passes", "@recurs", "%v"].map(calling), [0, 2, 2, 2, 2]);
}
