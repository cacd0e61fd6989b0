use std::future::Future;
use std::hint::black_box;
use std::task::{Context, Waker};

struct Client;

impl Client {
    #[inline(never)]
    async fn method(&self, n: u32) -> u32 {
        n + 2
    }
}

#[inline(never)]
async fn fetch(n: u32) -> u32 {
    n + 1
}

#[inline(never)]
async fn generic<T>(t: T) -> T {
    t
}

#[inline(never)]
fn plain(n: i32) -> i32 {
    let twice = |n| black_box(n) * 2;
    if twice(n) > 1 { -1 } else { 0 }
}

fn run(future: impl Future) {
    let _ = black_box(std::pin::pin!(future).poll(&mut Context::from_waker(Waker::noop())));
}

fn main() {
    run(fetch(3));
    run(generic(4u8));
    run(Client.method(5));
    black_box(plain(black_box(6)));
}
