// This program makes no String of its own, so its debug information describes none.
use std::{hint::black_box, io};

#[inline(never)]
fn report(e: &io::Error) {
    println!("{e}");
}

fn main() {
    black_box(report as fn(&_))(&io::Error::new(io::ErrorKind::Other, "no luck"));
}
