// Every call passes LIMIT, so LLVM stops passing it, and the later parameters move up.
use std::hint::black_box;

static LIMIT: u64 = 5;

#[inline(never)]
fn stored(limit: &u64, n: u64, m: i32) {
    black_box((&limit, &n, &m));
}

#[inline(never)]
fn loaded_later(limit: &u64, n: u64) {
    black_box(limit);
    black_box(&n);
}

#[inline(never)]
fn comes_last(n: u64, limit: &u64) {
    black_box((&n, &limit));
}

#[inline(never)]
fn on_stack(a: &str, b: &str, c: &str, limit: &u64, n: u64) {
    black_box((&a, &b, &c, &limit, &n));
}

// These lose nothing.
#[inline(never)]
fn all_on_stack(a: &str, b: &str, c: &str, m: u8, n: u64) {
    black_box((&a, &b, &c, &m, &n));
}

#[inline(never)]
fn swaps(mut n: u64, mut m: u64) {
    std::mem::swap(&mut n, &mut m);
    black_box((&n, &m));
}

fn main() {
    stored(&LIMIT, black_box(1), black_box(2));
    loaded_later(&LIMIT, black_box(1));
    comes_last(black_box(1), &LIMIT);
    on_stack(black_box("a"), black_box("b"), black_box("c"), &LIMIT, black_box(1));
    all_on_stack(black_box("a"), black_box("b"), black_box("c"), black_box(2), black_box(1));
    swaps(black_box(1), black_box(2));
}
