// Like throws.cc, with panics. The second call stops one of its own first.
use std::hint::black_box;
use std::panic::{catch_unwind, set_hook};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

static LEAST: AtomicU64 = AtomicU64::new(0);
static MOST: AtomicU64 = AtomicU64::new(0);

#[inline(never)]
fn fail(kind: i32) {
    if black_box(kind) >= 0 {
        panic!("failed");
    }
}

#[no_mangle]
#[inline(never)]
pub fn handle(kind: i32) -> i32 {
    let entered = Instant::now();
    if kind == 1 {
        let _ = catch_unwind(|| fail(kind));
    }
    std::thread::sleep(Duration::from_millis(20));
    LEAST.store(entered.elapsed().as_nanos() as u64, Relaxed);
    fail(kind);
    black_box(1)
}

struct Lingerer(Instant);

impl Drop for Lingerer {
    fn drop(&mut self) {
        MOST.store(self.0.elapsed().as_nanos() as u64, Relaxed);
        std::thread::sleep(Duration::from_millis(160));
    }
}

fn main() {
    set_hook(Box::new(|_| {}));
    for kind in 0..2 {
        let _ = catch_unwind(|| {
            let _lingerer = Lingerer(Instant::now());
            handle(black_box(kind))
        });
        println!("{} {} {}", kind, LEAST.load(Relaxed), MOST.load(Relaxed));
    }
}
