//! Takes seeded paths through functions that drop, catch and panic, and logs each event. Every
//! unwinder must give the same log.
use std::cell::Cell;
use std::panic::{catch_unwind, panic_any, resume_unwind, set_hook};

thread_local!(static STATE: Cell<u64> = Cell::new(0));

#[inline(never)]
fn draw() -> u64 {
    STATE.with(|state| {
        state.set(state.get().wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407));
        state.get() >> 33
    })
}

#[inline(never)]
fn note(event: &str, value: u64) {
    println!("{} {}", event, value);
}

struct Noted(u64);

impl Drop for Noted {
    fn drop(&mut self) {
        note("dropped", self.0);
    }
}

/// The bits of N decide what the function holds and does.
#[inline(never)]
fn level<const N: u64>(depth: u32, a: u64) -> u64 {
    let (b, c, d, e) = (draw() ^ a, draw() + N, draw(), draw());
    let _first = if N & 1 != 0 { Some(Noted(b ^ c)) } else { None };
    let mut value = if N & 2 != 0 { descend(depth, b) } else { d };
    let _second = if N & 4 != 0 { Some(Box::new(Noted(value ^ e))) } else { None };
    if N & 8 == 0 {
        return descend(depth, value) ^ b ^ e;
    }
    match catch_unwind(|| descend(depth, c)) {
        Ok(result) => value ^= result,
        Err(payload) => {
            note("caught", a ^ (b + 3 * c + 5 * d + 7 * e));
            match payload.downcast::<u64>() {
                Ok(number) => value = descend(depth / 2, *number),
                Err(other) => resume_unwind(other),
            }
        }
    }
    value ^ d
}

fn descend(depth: u32, value: u64) -> u64 {
    macro_rules! levels { ($($n:literal)*) => { [$(level::<$n> as fn(u32, u64) -> u64),*] } }
    if depth > 0 {
        return levels!(0 1 2 3 4 5 6 7 8 9 11 12 13 15)[draw() as usize % 14](depth - 1, value);
    }
    match draw() % 4 {
        0 => panic_any(value),
        1 => panic!("with a message"),
        _ => value,
    }
}

fn main() {
    set_hook(Box::new(|_| note("panicked", 0)));
    for round in 0..400 {
        let play = move || {
            STATE.with(|state| state.set(round));
            descend(6, round)
        };
        let result = if round % 8 == 1 { std::thread::spawn(play).join() } else { catch_unwind(play) };
        note(if result.is_ok() { "returned" } else { "escaped" }, result.unwrap_or(0));
    }
}
