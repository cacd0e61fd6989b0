// As shapes.c. Built with --cfg tally, the program prints the name of each call.
use std::hint::black_box;

macro_rules! called {
    ($name:ident) => {
        #[cfg(tally)]
        println!("shapes::{}", stringify!($name));
    };
}

#[inline(never)]
fn effect(x: u64) { black_box(x); }
#[inline(never)]
fn ready(n: &mut u64) -> bool { *n += 1; black_box(*n) % 5 == 0 }

#[inline(always)]
fn plain_call(x: u64) { called!(plain_call); effect(x); }
#[inline(never)]
fn host_plain_call(x: u64) { plain_call(x); effect(1); }

#[inline(always)]
fn own_wait(n: &mut u64) { called!(own_wait); while !ready(n) {} }
#[inline(never)]
fn host_own_wait(n: &mut u64) { effect(2); own_wait(n); effect(3); }

#[inline(always)]
fn vectorised(x: u64) -> u64 { called!(vectorised); x ^ 3 }
#[inline(never)]
fn host_vectorised(cells: &mut [u64]) { for cell in cells { *cell = vectorised(*cell); } }

#[inline(always)]
fn unrolled_call(x: u64) { called!(unrolled_call); effect(x); }
#[inline(never)]
fn host_unrolled_call() { (0..3).for_each(|i| unrolled_call(i)); }

#[inline(always)]
fn unrolled_apart(i: u64) {
    called!(unrolled_apart);
    if i == 0 {
        effect(1);
    } else {
        ready(&mut 0);
    }
}
#[inline(never)]
fn host_unrolled_apart() { for i in 0..2 { unrolled_apart(i); } }

#[inline(always)]
fn summed(total: &mut u64) { called!(summed); *total = total.wrapping_add(1); }
#[inline(never)]
fn host_summed(total: &mut u64) { for _ in 0..50 { summed(total); } }

#[inline(always)]
fn selected(x: u64) -> u64 { called!(selected); x ^ 9 }
#[inline(never)]
fn host_selected(x: u64) -> u64 { if x & 1 == 1 { selected(x) } else { 4 } }

#[inline(always)]
fn skipped(x: Option<u64>) { called!(skipped); if let Some(x) = x { effect(x); } }
#[inline(never)]
fn host_skipped(x: u64) { skipped(if x & 1 == 1 { effect(0); Some(x) } else { None }); }

fn main() {
    let (mut cells, mut total) = ([0; 64], 0);
    for round in 0..10 {
        let x = black_box(round);
        host_plain_call(x);
        host_own_wait(&mut total);
        host_vectorised(black_box(&mut cells[..]));
        host_unrolled_call();
        host_unrolled_apart();
        host_summed(&mut total);
        effect(host_selected(x));
        host_skipped(x);
    }
}
