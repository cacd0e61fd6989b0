// The function is called with three cases in turn. Its parameter call says which.
use std::hint::black_box;

#[inline(never)]
#[no_mangle]
fn borrows(call: usize, number: &i32, one: &i32, maybe: &Option<i32>) {
    black_box((call, number, one, maybe));
}

fn main() {
    for (call, number) in [0, 1, 5].iter().enumerate() {
        borrows(call, number, &1, &Some(*number).filter(|n| *n > 0));
    }
}
