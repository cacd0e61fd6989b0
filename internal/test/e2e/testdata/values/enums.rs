// Each fn_ function prints its call as a tracer should show it.
// These enums hold only one or two numbers, yet rustc does not pass them all as such.
use std::{convert::Infallible, hint::black_box, mem::MaybeUninit};

macro_rules! echo {
    ($name:ident, $type:ty) => {
        #[inline(never)]
        pub fn $name(v: $type, next: u32) -> $type {
            println!("{}(v={v:?}, next={next}) = {v:?}", stringify!($name));
            v
        }
    };
}

echo!(fn_pair, Result<u16, i16>);
echo!(fn_both_hold, Result<u64, &'static str>);
echo!(fn_nested, Result<Option<u16>, u16>);
echo!(fn_nested_flags, Result<bool, Result<bool, u8>>);
echo!(fn_never_fails, Result<u32, Infallible>);
echo!(fn_always_fails, Result<Infallible, u32>);

#[inline(never)]
fn after_union(text: MaybeUninit<&str>, next: u32) {
    println!("after_union(next={next})");
    black_box(text);
}

// It takes four registers, so the next parameter must not be sought in the second.
#[inline(never)]
fn after_wide(wide: Option<u128>, next: u32) {
    black_box((wide, next));
}

fn main() {
    after_wide(black_box(Some(1)), black_box(8));
    black_box(fn_pair(black_box(Err(-3)), black_box(1)).is_ok());
    for v in [Ok(62), Err("ab")] {
        black_box(fn_both_hold(black_box(v), black_box(2)).is_ok());
    }
    for v in [Ok(Some(80)), Ok(None), Err(38)] {
        black_box(fn_nested(black_box(v), black_box(3)).is_ok());
    }
    for v in [Ok(false), Err(Ok(true)), Err(Err(9))] {
        black_box(fn_nested_flags(black_box(v), black_box(4)).is_ok());
    }
    black_box(fn_never_fails(black_box(Ok(7)), black_box(5)).is_ok());
    black_box(fn_always_fails(black_box(Err(8)), black_box(6)).is_ok());
    after_union(MaybeUninit::new("text"), black_box(7));
}
