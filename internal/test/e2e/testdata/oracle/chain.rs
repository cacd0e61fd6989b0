// Reaches leaf through inlined calls, a trait object and recursion, on the main thread and on another.
use std::hint::black_box;

#[no_mangle]
#[inline(never)]
pub fn leaf(n: u32) -> u32 {
    black_box(n) + 1
}

#[inline(always)]
fn inner(n: u32) -> u32 {
    black_box(leaf(n)) + 2
}

#[inline(never)]
fn descend(n: u32, bottom: &dyn Fn(u32) -> u32) -> u32 {
    if n == 0 {
        return black_box(bottom(n));
    }
    black_box(descend(n - 1, bottom))
}

fn main() {
    descend(black_box(5), black_box(&|n| inner(n)));
    std::thread::spawn(|| black_box(inner(1))).join().unwrap();
}
