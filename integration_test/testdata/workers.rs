// One thread waits on a channel, one on a mutex, and the main one joins.
use std::sync::{mpsc, Arc, Mutex};
use std::thread;

struct Inbox(mpsc::Receiver<u32>);

impl Inbox {
    #[inline(never)]
    fn wait(&self) {
        let message = self.0.recv(); // in wait
        println!("{:?}", message);
    }
}

fn main() {
    let (_sender, receiver) = mpsc::channel();
    let shared = Arc::new(Mutex::new(0));
    let other = shared.clone();
    let _held = shared.lock();
    thread::spawn(move || *other.lock().unwrap() += 1);
    let waiter = thread::Builder::new().name("receiver".into()).spawn(move || {
        println!("ready");
        Inbox(receiver).wait()
    });
    waiter.unwrap().join().unwrap();
}
