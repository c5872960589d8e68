use std::collections::BTreeMap;

#[inline(never)]
fn tally(words: &[String]) -> BTreeMap<usize, Vec<String>> {
    let mut by_length: BTreeMap<usize, Vec<String>> = BTreeMap::new();
    for word in words.iter().filter(|w| !w.is_empty()) {
        by_length.entry(word.len()).or_default().push(word.to_uppercase());
    }
    by_length
}

fn main() {
    let mut words: Vec<String> = std::env::args().collect();
    words.sort();
    println!("{:?}", tally(&words));
}
