// Two transfers lock two accounts in opposite orders.
use std::sync::{Barrier, Mutex};
use std::thread;

static CHECKING: Mutex<i64> = Mutex::new(0);
static SAVINGS: Mutex<i64> = Mutex::new(0);
static BOTH_HOLD_ONE: Barrier = Barrier::new(2);

fn transfer(from: &Mutex<i64>, to: &Mutex<i64>) {
    let mut source = from.lock().unwrap();
    BOTH_HOLD_ONE.wait();
    let mut target = to.lock().unwrap(); // HERE
    *source -= 1;
    *target += 1;
}

fn main() {
    let one = thread::spawn(|| transfer(&CHECKING, &SAVINGS));
    let two = thread::spawn(|| transfer(&SAVINGS, &CHECKING));
    println!("ready");
    one.join().unwrap(); // HERE
    two.join().unwrap();
}
