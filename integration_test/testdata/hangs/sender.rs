// A test keeps a sender, so its loop over the results never ends.
#[test]
fn collects_all_results() {
    let (sender, results) = std::sync::mpsc::channel();
    for i in 0..3 {
        sender.clone().send(i).unwrap();
    }
    println!("ready");
    let total: i32 = results.iter().sum(); // HERE
    assert_eq!(total, 3);
}
