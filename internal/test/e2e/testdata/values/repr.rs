// Each function prints its name, v, next and result as a tracer should show them. The C types differ from the R types
// only in #[repr(C)], which changes how they are passed and which DWARF omits.
#![allow(dead_code)]
use std::hint::black_box;

#[repr(C)] #[derive(Clone, Copy)] pub struct C32 { n: u32 }
#[repr(C)] #[derive(Clone, Copy)] pub struct C64 { n: u64 }
#[repr(C)] #[derive(Clone, Copy)] pub struct CFloat { n: f64 }
#[derive(Clone, Copy)] pub struct R32 { n: u32 }
#[derive(Clone, Copy)] pub struct R64 { n: u64 }
#[derive(Clone, Copy)] pub struct RFloat { n: f64 }

macro_rules! calls {
    ($($module:ident, $type:ty, $value:expr, $shown:expr;)*) => {
        $(mod $module {
            use super::*;
            #[inline(never)]
            pub fn takes(v: $type, next: u32) {
                println!("{}::takes|{}|{next}|", stringify!($module), $shown);
                black_box(&v);
            }
            #[inline(never)]
            pub fn gives(next: u32) -> $type {
                println!("{}::gives||{next}|{}", stringify!($module), $shown);
                black_box($value)
            }
            #[inline(never)]
            pub fn echoes(v: $type, next: u32) -> $type {
                println!("{}::echoes|{1}|{next}|{1}", stringify!($module), $shown);
                v
            }
        })*
        fn main() {$(
            $module::takes(black_box($value), black_box(71));
            black_box($module::gives(black_box(72)));
            black_box($module::echoes(black_box($value), black_box(73)));
        )*}
    };
}

calls! {
    c_small, Option<C32>, Some(C32 { n: 5 }), "Some{n=5}";
    c_large, Option<C64>, Some(C64 { n: 6 }), "Some{n=6}";
    c_tuple, (C32, u32), (C32 { n: 7 }, 8), "{0={n=7}, 1=8}";
    c_wide, (u64, C64), (9, C64 { n: 10 }), "{0=9, 1={n=10}}";
    c_float, CFloat, CFloat { n: 1.5 }, "{n=1.5}";
    r_small, Option<R32>, Some(R32 { n: 5 }), "Some{n=5}";
    r_large, Option<R64>, Some(R64 { n: 6 }), "Some{n=6}";
    r_tuple, (R32, u32), (R32 { n: 7 }, 8), "{0={n=7}, 1=8}";
    r_wide, (u64, R64), (9, R64 { n: 10 }), "{0=9, 1={n=10}}";
    r_float, RFloat, RFloat { n: 1.5 }, "{n=1.5}";
}
