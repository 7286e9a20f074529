// A panic that unwinds through destructors and closures, and loops whose values outlive them.
struct Noisy(u32);

impl Drop for Noisy {
    fn drop(&mut self) {
        print!("-{} ", self.0);
    }
}

fn risky(n: u32) -> u32 {
    let _noisy = Noisy(n);
    if n % 3 == 2 {
        std::panic::resume_unwind(Box::new(n));
    }
    (0..n).map(|i| i * i).sum()
}

fn main() {
    for n in 0..7 {
        let n = std::hint::black_box(n);
        println!("{}", std::panic::catch_unwind(|| risky(n)).unwrap_or(999));
    }
}
