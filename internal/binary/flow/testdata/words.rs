// Counts words, and survives a panic.
use std::collections::BTreeMap;

#[inline(never)]
fn checked(n: usize) -> usize {
    if n == 3 {
        panic!("three");
    }
    n * 2
}

fn main() {
    std::panic::set_hook(Box::new(|_| {}));
    let mut counts = BTreeMap::new();
    for word in "the quick brown fox jumps over the lazy dog the end".split(' ') {
        *counts.entry(word.to_uppercase()).or_insert(0) += 1;
    }
    let results: Vec<_> = (0..5).map(|n| std::panic::catch_unwind(|| checked(n)).ok()).collect();
    println!("{:?} {:?} {:.3}", counts, results, 2f64.sqrt());
}
