// Waits for ever in a thread, below closures and iterators.
#[inline(never)]
fn nest(depth: u32) -> u32 {
    if depth == 0 {
        println!("ready");
        std::thread::sleep(std::time::Duration::from_secs(1000));
    }
    (0..depth).rev().map(nest).sum()
}

fn main() {
    std::thread::spawn(|| nest(3)).join().unwrap();
}
