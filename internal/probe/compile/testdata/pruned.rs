use std::hint::black_box;

// Its caller knows the result, so it returns none. black_box leaves an address in the result register.
#[inline(never)]
fn constant(n: i32) -> i32 {
    black_box(n * 1000);
    0
}

// It loses a parameter and keeps its result.
#[inline(never)]
fn ignores_first(_first: i32, second: i32) -> i32 {
    black_box(second) + 1
}

fn main() {
    println!("{} {}", constant(black_box(3)), ignores_first(black_box(11), black_box(22)));
}
