// Every other call panics through the traced function.
#[no_mangle]
#[inline(never)]
pub fn risky(n: i64) -> i64 {
    if n % 2 == 1 {
        panic!("odd");
    }
    n
}

fn main() {
    std::panic::set_hook(Box::new(|_| {}));
    for n in 0..10 {
        match std::panic::catch_unwind(|| risky(std::hint::black_box(n))) {
            Ok(n) => print!("{n}"),
            Err(_) => print!("!"),
        }
    }
    std::io::Write::flush(&mut std::io::stdout()).unwrap();
    std::process::exit(3);
}
