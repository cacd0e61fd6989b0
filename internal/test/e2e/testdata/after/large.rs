// A private function whose result goes through its caller's memory. The optimiser stops it from returning the address.
struct Large {
    a: u64,
    b: u64,
    c: u64,
    d: u64,
}

#[inline(never)]
fn make(n: u64) -> Large {
    let m = std::hint::black_box(n);
    Large { a: m, b: m * 3, c: m * m, d: std::hint::black_box(m + 7) }
}

fn main() {
    for n in 1..4 {
        let large = make(std::hint::black_box(n));
        println!("large::make {} {} {} {}", large.a, large.b, large.c, large.d);
    }
}
