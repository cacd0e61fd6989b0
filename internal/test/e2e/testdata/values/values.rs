// Each fn_ function prints what a tracer should show for its call.
use std::hint::black_box;

struct User { id: u32, name: String }
#[derive(Clone, Copy, Debug)]
enum Level { Low, High }

#[inline(never)]
fn fn_text(word: &str, owned: String, borrowed: &String, c: char) -> usize {
    let size = word.len() + owned.len();
    println!(r#"{{"func":"fn_text","args":{{"word":{word:?},"owned":{owned:?},"borrowed":{borrowed:?},"c":"{c}"}},"ret":{size}}}"#);
    size
}

#[inline(never)]
fn fn_slices(numbers: &[i32], bytes: &[u8], list: &Vec<u16>) -> &'static str {
    println!(r#"{{"func":"fn_slices","args":{{"numbers":{numbers:?},"bytes":{bytes:?},"list":{list:?}}},"ret":"done"}}"#);
    "done"
}

#[inline(never)]
fn fn_enums(user: &User, level: Level, limit: Option<u32>, last: i64) -> Option<u32> {
    let shown = limit.map_or("\"None\"".into(), |n| format!(r#"{{"Some":{n}}}"#));
    println!(r#"{{"func":"fn_enums","args":{{"user":{{"id":{},"name":{:?}}},"level":"{level:?}","limit":{shown},"last":{last}}},"ret":{shown}}}"#, user.id, user.name);
    limit
}

fn main() {
    let user = User { id: 7, name: "alice".into() };
    black_box(fn_text as fn(_, _, _, _) -> _)(&"word, not this"[..4], "owned".into(), &user.name, 'é');
    let list = vec![8, 9];
    black_box(fn_slices as fn(&[i32], &[u8], &Vec<u16>) -> _)(&[1, -2, 3], b"hi", &list);
    let enums = black_box(fn_enums as fn(&User, Level, Option<u32>, i64) -> _);
    enums(&user, Level::High, Some(5), -1);
    enums(&user, Level::Low, None, -2);
}
