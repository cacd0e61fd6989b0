// Each fn_ function prints its call as a tracer should show it. pick prints the values of some expressions.
use std::hint::black_box;
use std::{error::Error, ffi::OsString, fmt::Debug, io, num::NonZeroI64, num::NonZeroU32, path::PathBuf, rc::Rc, sync::Arc};

struct Item { id: u32, weight: i64 }
struct Square(u32);
trait Shape { fn name(&self) -> &'static str; }
impl Shape for Item { fn name(&self) -> &'static str { std::any::type_name::<Self>() } }
impl Shape for Square { fn name(&self) -> &'static str { std::any::type_name::<Self>() } }

#[derive(Debug)]
struct Odd;
impl std::fmt::Display for Odd { fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result { f.write_str("odd") } }
impl std::error::Error for Odd {}

fn errno(code: i32) -> &'static str { match code { 2 => "ENOENT", 13 => "EACCES", _ => "?" } }
fn text(item: &Item) -> String { format!("{{id={}, weight={}}}", item.id, item.weight) }

#[inline(never)]
fn fn_owners(one: Box<Item>, local: Rc<Item>, shared: &Arc<Item>, n: Box<i32>) {
    println!("fn_owners(one={}, local={}, shared={}, n={n})", text(&one), text(&local), text(shared));
}

#[inline(never)]
fn fn_unsized(boxed: Box<str>, name: Arc<str>, list: Rc<[u16]>) {
    println!("fn_unsized(boxed={boxed:?}, name={name:?}, list={list:?})");
}

#[inline(never)]
fn fn_shapes(seen: &dyn Shape, owned: Box<dyn Shape>, shared: Arc<dyn Shape>) {
    println!("fn_shapes(seen={}, owned={}, shared={})", seen.name(), owned.name(), shared.name());
}

#[inline(never)]
fn fn_error(e: &io::Error) {
    let shown = match (e.raw_os_error(), e.get_ref()) {
        (Some(code), _) => format!("Os({})", errno(code)),
        (_, Some(inner)) if !inner.is::<Odd>() => format!("Custom({{kind={:?}, error={inner:?}}})", e.kind()),
        (_, Some(_)) => format!("Custom({{kind={:?}, error={}}})", e.kind(), std::any::type_name::<Odd>()),
        _ if format!("{e:?}").starts_with("Kind") => format!("Kind({:?})", e.kind()),
        _ => format!("Error({{kind={:?}, message={:?}}})", e.kind(), e.to_string()),
    };
    println!("fn_error(e={shown})");
}

#[inline(never)]
fn fn_counted(e: Arc<dyn Error>) {
    println!("fn_counted(e=alloc::boxed::StringError)");
    black_box(e);
}

#[inline(never)]
fn fn_boxed(e: Box<dyn Error>) {
    println!("fn_boxed(e={})", if e.is::<Odd>() { std::any::type_name::<Odd>().into() } else { format!("{e:?}") });
}

#[inline(never)]
fn fn_wrapped(path: PathBuf, name: &OsString, n: NonZeroU32, o: &Option<NonZeroI64>) {
    println!("fn_wrapped(path={path:?}, name={name:?}, n={n}, o={o:?})");
}

#[inline(never)]
fn fn_open(n: u32) -> io::Result<u64> {
    let result = if n == 0 { std::fs::File::open("/nonexistent").map(|_| 0) } else { Ok(n as u64) };
    let shown = match &result {
        Ok(n) => format!("Ok({n})"),
        Err(e) => format!("Err(Os({}))", errno(e.raw_os_error().unwrap())),
    };
    println!("fn_open(n={n}) = {shown}");
    result
}

#[inline(never)]
fn fn_find(n: u32) -> Option<Box<Item>> {
    let found = (n > 0).then(|| Box::new(Item { id: n, weight: 5 }));
    println!("fn_find(n={n}) = {}", found.as_ref().map_or("None".into(), |item| format!("Some({})", text(item))));
    found
}

#[inline(never)]
fn fn_large(n: u32) -> Result<String, u8> {
    let result = if n > 0 { Ok(format!("item {n}")) } else { Err(3) };
    println!("fn_large(n={n}) = {result:?}");
    result
}

#[inline(never)]
fn fn_maybe(n: u32) -> Option<String> {
    let result = (n > 0).then(|| n.to_string());
    println!("fn_maybe(n={n}) = {result:?}");
    result
}

#[inline(never)]
fn pick(call: u32, p: &Rc<Item>, b: Box<Item>, o: &Option<Item>) {
    let held = o.as_ref().map_or("<holds another variant>".into(), |item| item.id.to_string());
    println!("pick(call={call}, p.id={}, b.weight={}, o.Some.id={held})", p.id, b.weight);
}

fn keep<T: Debug>(value: T) { black_box(format!("{value:?}")); }

fn main() {
    let item = |id| Item { id, weight: -10 * id as i64 };
    black_box(fn_owners as fn(_, _, &_, _))(Box::new(item(1)), Rc::new(item(2)), &Arc::new(item(3)), Box::new(-4i32));
    black_box(fn_unsized as fn(_, _, _))("boxed".into(), "name".into(), Rc::from([5u16, 6]));
    let shapes = black_box(fn_shapes as fn(&dyn Shape, Box<dyn Shape>, Arc<dyn Shape>));
    shapes(&item(1), Box::new(Square(2)), Arc::new(item(3)));
    shapes(&Square(black_box(Square(1)).0), Box::new(item(2)), Arc::new(Square(3)));

    let short = io::Read::read_exact(&mut io::empty(), &mut [0]).unwrap_err();
    let worded = io::Error::new(io::ErrorKind::InvalidData, "bad header");
    for e in [io::Error::from_raw_os_error(13), io::ErrorKind::TimedOut.into(), io::Error::other(Odd), short, worded] {
        black_box(fn_error as fn(&_))(&e);
    }
    for e in [Box::new(Odd) as Box<dyn Error>, "no luck".into()] {
        black_box(fn_boxed as fn(_))(e);
    }
    black_box(fn_counted as fn(_))(Box::<dyn Error>::from("shared").into());
    for (path, n) in [("/etc/hosts", 3), ("", 4)] {
        let o = NonZeroI64::new(n as i64 - 4);
        black_box(fn_wrapped as fn(_, &_, _, &_))(path.into(), &"name".into(), NonZeroU32::new(n).unwrap(), &o);
    }
    for n in [0u32, 7] {
        keep(black_box(fn_open as fn(_) -> _)(n));
        keep(black_box(fn_find as fn(_) -> Option<Box<Item>>)(n).map(|item| item.id));
        keep(black_box(fn_large as fn(_) -> _)(n));
        keep(black_box(fn_maybe as fn(_) -> _)(n));
    }
    let pick = black_box(pick as fn(u32, &_, _, &_));
    pick(1, &Rc::new(item(4)), Box::new(item(5)), &Some(item(6)));
    pick(2, &Rc::new(item(7)), Box::new(item(8)), &None);
}
