use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

static SINK: AtomicU64 = AtomicU64::new(0);

pub mod shop {
    use super::*;

    pub struct Cart(pub u64);
    pub trait Priced {
        fn price(&self) -> u64;
    }

    impl Cart {
        #[inline(never)]
        pub fn total(&self) -> u64 { SINK.fetch_add(self.0, SeqCst) }
    }

    impl Priced for Cart {
        #[inline(never)]
        fn price(&self) -> u64 { SINK.fetch_xor(self.0, SeqCst) }
    }

    #[inline(never)]
    pub fn widen<T: Into<u64>>(n: T) -> u64 { SINK.fetch_sub(n.into(), SeqCst) }
}

fn main() {
    use shop::Priced;
    for i in 0..3 {
        shop::Cart(i).total();
        shop::Cart(i).price();
        shop::widen(i as u8);
        shop::widen(i as u32);
    }
}
