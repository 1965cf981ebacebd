//! Mutates inputs, and keeps for further mutation each one that takes a new branch or has a new outcome.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use tercet_host::Host;
use tercet_host::disk::Open;
use tercet_host::memory::World;

use crate::allocator::largest_request;
use crate::coverage::Coverage;

const INPUT_BYTES_MAX: usize = 4096;
const CORPUS_MAX: usize = 20_000;
/// Room for the 8 MiB that a batch may decompress to unmeasured, in a buffer that doubles.
pub const ALLOCATION_BYTES_MAX: usize = 32 << 20;

/// Lengths, varints, numbers and signs at which parsers go wrong.
const WORDS: &[&[u8]] = &[
    &[0],
    &[1],
    &[2],
    &[0x7f],
    &[0xff; 2],
    &[0xff; 8],
    &[0; 8],
    &[0, 0, 0, 1],
    &[0x7f, 0xff, 0xff, 0xff],
    &[0x7f, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff],
    &[0x80, 0, 0, 0, 0, 0, 0, 0],
    &[0xfe, 0xff, 0xff, 0xff, 0x0f],
    b"\n",
    b" -1",
    b"9223372036854775807",
    b"2147483648",
    b"18446744073709551615",
    b"1e308",
    b"\"",
    b"\\",
    b"[[[[[[[[",
    b"$(",
    "é".as_bytes(),
    "\u{130}\u{a0}".as_bytes(),
];

/// Runs `target` on `rounds` inputs, or for `FUZZ_SECONDS`. It returns a few words on what came of each.
pub fn fuzz(name: &str, rounds: u64, mut corpus: Vec<Vec<u8>>, mut target: impl FnMut(&[u8]) -> String) {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().expect("a whole number"));
    let seed = number("FUZZ_SEED").unwrap_or(0);
    let deadline = number("FUZZ_SECONDS").map(|seconds| Instant::now() + Duration::from_secs(seconds));
    let (rng, seeds, mut outcomes, mut round) = (World::new(seed), corpus.len(), BTreeSet::new(), 0);
    let below = |bound: usize| rng.random_below(bound as u64) as usize;
    let mut coverage = Coverage::default();
    while deadline.map_or(round < rounds, |deadline| Instant::now() < deadline) {
        let choice = if below(2) == 0 { seeds } else { corpus.len() };
        let mut input = corpus[below(choice)].clone();
        for _ in 0..=below(3) {
            mutate(&mut input, &corpus[below(corpus.len())], &below);
        }
        let run = || largest_request(|| catch_unwind(AssertUnwindSafe(|| target(&input))));
        let ((outcome, largest), took_new_branch) = coverage.watch(run);
        let Some(outcome) = outcome.ok().filter(|_| largest <= ALLOCATION_BYTES_MAX) else {
            panic!("{name} failed in round {round} of FUZZ_SEED={seed}, asking for {largest} bytes at most: {input:?}");
        };
        if corpus.len() < CORPUS_MAX && (outcomes.insert(outcome) || took_new_branch) {
            corpus.push(input);
        }
        round += 1;
    }
    let (outcomes, branches) = (outcomes.len(), coverage.branches());
    println!("{name}: {round} inputs, {outcomes} outcomes, {branches} branches, FUZZ_SEED={seed}");
}

/// The same, for a target that takes text. It is given what is left of the bytes as UTF-8.
pub fn fuzz_text(name: &str, rounds: u64, seeds: &[&str], mut target: impl FnMut(&str) -> String) {
    let seeds = seeds.iter().map(|seed| seed.as_bytes().to_vec()).collect();
    fuzz(name, rounds, seeds, |input| target(&String::from_utf8_lossy(input)));
}

/// A machine with these files.
pub fn host_with(files: &[(&str, &[u8])]) -> Host {
    let world = World::new(0);
    let host = world.host("here", world.disk());
    for (path, content) in files {
        host.disk().open(path.as_ref(), Open::Truncate).unwrap().write_at(0, content).unwrap();
    }
    host
}

/// An error without its numbers, so that one fault at two places is one outcome.
pub fn kind_of(error: impl ToString) -> String {
    error.to_string().chars().take_while(|&letter| letter != '"').filter(char::is_ascii_alphabetic).collect()
}

fn mutate(input: &mut Vec<u8>, other: &[u8], below: &impl Fn(usize) -> usize) {
    let at = below(input.len() + 1);
    let span = at..input.len().min(at + 1 + below(16));
    let (word, other) = (WORDS[below(WORDS.len())], &other[below(other.len() + 1)..]);
    match (below(12), input.get_mut(at)) {
        (0 | 1, Some(byte)) => *byte ^= 1 << below(8),
        (2, Some(byte)) => *byte = below(256) as u8,
        (3 | 4, Some(byte)) => *byte = byte.wrapping_add(below(9) as u8).wrapping_sub(4),
        (5..=7, _) => input[at..].iter_mut().zip(word).for_each(|(byte, new)| *byte = *new),
        (8, _) => drop(input.splice(at..at, word.iter().copied())),
        (9, _) => drop(input.drain(span)),
        (10, _) => input.truncate(at),
        _ => drop(input.splice(span, other.iter().copied().take(below(128)))),
    }
    input.truncate(INPUT_BYTES_MAX);
}
