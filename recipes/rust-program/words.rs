fn main() {
    let mut words: Vec<String> = std::env::args().skip(1).collect();
    words.sort();
    println!("{} words: {}", words.len(), words.join(" "));
}
