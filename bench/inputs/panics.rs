//! panics cleanup DEPTH THREADS MILLISECONDS: as throws.cc, with Rust's panics. They skip
//! the panic hook, which would print.
use std::ffi::CStr;
use std::os::raw::{c_char, c_int, c_void};
use std::panic::{catch_unwind, resume_unwind, AssertUnwindSafe};

extern "C" {
    fn clock_gettime(clock: c_int, time: *mut [i64; 2]) -> c_int;
    fn dlsym(handle: *mut c_void, name: *const c_char) -> *mut c_void;
    fn dladdr(address: *mut c_void, info: *mut [*const c_char; 4]) -> c_int;
}

struct Counted<'a>(&'a mut u64);

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        *self.0 += 1;
    }
}

/// Every level is a function of its own.
macro_rules! levels {
    ($($name:ident $next:ident $number:expr;)*) => {$(
        #[inline(never)]
        fn $name(depth: u64, done: &mut u64) {
            let counted = Counted(done);
            if depth == 1 {
                resume_unwind(Box::new($number as u64));
            }
            $next(depth - 1, counted.0);
        }
    )*};
}
levels! { a b 1; b c 2; c d 3; d e 4; e f 5; f g 6; g h 7; h i 8; i j 9; j a 10; }

fn cpu_nanoseconds() -> f64 {
    const CLOCK_THREAD_CPUTIME_ID: c_int = 3;
    let mut time = [0; 2];
    unsafe { clock_gettime(CLOCK_THREAD_CPUTIME_ID, &mut time) };
    time[0] as f64 * 1e9 + time[1] as f64
}

fn measure(depth: u64, milliseconds: u64) -> (f64, u64) {
    let mut count = 1;
    loop {
        let mut done = 0;
        let start = cpu_nanoseconds();
        for _ in 0..count {
            let payload = catch_unwind(AssertUnwindSafe(|| a(depth, &mut done))).unwrap_err();
            done += *payload.downcast::<u64>().unwrap();
        }
        let spent = cpu_nanoseconds() - start;
        if spent >= milliseconds as f64 * 1e6 {
            return (spent / count as f64, done / count);
        }
        count *= 2;
    }
}

fn main() {
    let number = |place| std::env::args().nth(place).unwrap().parse::<u64>().unwrap();
    let (depth, count, milliseconds) = (number(2), number(3), number(4));
    let threads: Vec<_> =
        (0..count).map(|_| std::thread::spawn(move || measure(depth, milliseconds))).collect();
    let (mut nanoseconds, mut done) = (0.0, 0);
    for thread in threads {
        let outcome = thread.join().unwrap();
        nanoseconds += outcome.0 / count as f64;
        done += outcome.1;
    }
    let mut info = [std::ptr::null(); 4];
    let unwinder = unsafe {
        let name = b"_Unwind_RaiseException\0".as_ptr().cast();
        assert!(dladdr(dlsym(std::ptr::null_mut(), name), &mut info) != 0);
        CStr::from_ptr(info[0])
    };
    println!("{} {} {}", nanoseconds, done, unwinder.to_string_lossy());
}
