// Direct calls, which leave the optimiser free to change how results come back.
use std::{hint::black_box, path::Path};

#[inline(never)]
fn fn_owned(n: i32) -> String {
    black_box(n);
    "owned".into()
}

#[inline(never)]
fn fn_path(path: &Path) {
    black_box(path);
}

fn main() {
    black_box(fn_owned(black_box(1)));
    fn_path(black_box(Path::new("/etc")));
}
